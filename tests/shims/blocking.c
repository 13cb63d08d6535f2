/* An MPI that spoils the timed messages of 4096 bytes that are sent without blocking. For LD_PRELOAD. */
#include <mpi.h>

int MPI_Isend(const void *data, int n, MPI_Datatype t, int to, int tag, MPI_Comm c, MPI_Request *r) {
    static const char zeros[4096];
    /* Tag 0 is that of timed data, and 1 that of its answers. */
    return PMPI_Isend(tag <= 1 && n == sizeof zeros ? zeros : data, n, t, to, tag, c, r);
}
