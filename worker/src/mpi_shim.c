/* The MPI constants that are macros, which Rust cannot see, and that rsmpi does not export. */
#include <mpi.h>

const MPI_Op LINKGAUGE_REPLACE = MPI_REPLACE;
const MPI_Datatype LINKGAUGE_BYTE = MPI_BYTE;
const MPI_Errhandler LINKGAUGE_ERRORS_RETURN = MPI_ERRORS_RETURN;
const void *const LINKGAUGE_IN_PLACE = MPI_IN_PLACE;
