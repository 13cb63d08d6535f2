/* The MPI constants that are macros, which Rust cannot see, and that rsmpi does not export. */
#include <mpi.h>

const MPI_Op LINKGAUGE_REPLACE = MPI_REPLACE;
const MPI_Datatype LINKGAUGE_BYTE = MPI_BYTE;
const MPI_Errhandler LINKGAUGE_ERRORS_RETURN = MPI_ERRORS_RETURN;

#ifdef OPEN_MPI
const int LINKGAUGE_OPEN_MPI_MAJOR = OMPI_MAJOR_VERSION;
#else
const int LINKGAUGE_OPEN_MPI_MAJOR = 0;
#endif
