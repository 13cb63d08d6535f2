/* An MPI that spoils one message or collective call on one rank, and reports success. For LD_PRELOAD.
 *
 * GARBLE="RANK CALL OFFSET" flips one bit at OFFSET of the data of that rank's CALLth message or
 * call of 4096 bytes. With a CALL of 0, the rank instead sleeps after each allreduce, and with a
 * RANK of -1 no barrier waits. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIZE = 4096 };

static int victim, chosen, offset;

static int is_victim(void) {
    int rank;
    if (sscanf(getenv("GARBLE"), "%d %d %d", &victim, &chosen, &offset) != 3) abort();
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == victim;
}

static int strikes(long bytes) {
    static int calls;
    return bytes == SIZE && is_victim() && ++calls == chosen;
}

static int spoiled(int code, void *output, int count, MPI_Datatype type, int blocks) {
    int element;
    PMPI_Type_size(type, &element);
    if (strikes((long)count * element * blocks)) ((char *)output)[offset] ^= 1;
    return code;
}

static int ranks(MPI_Comm comm) {
    int size;
    PMPI_Comm_size(comm, &size);
    return size;
}

int MPI_Allreduce(const void *in, void *out, int n, MPI_Datatype t, MPI_Op op, MPI_Comm c) {
    int code = spoiled(PMPI_Allreduce(in, out, n, t, op, c), out, n, t, 1);
    if (is_victim() && chosen == 0) usleep(20000);
    return code;
}

int MPI_Bcast(void *data, int n, MPI_Datatype t, int root, MPI_Comm c) {
    return spoiled(PMPI_Bcast(data, n, t, root, c), data, n, t, 1);
}

int MPI_Allgather(const void *in, int n, MPI_Datatype t, void *out, int m, MPI_Datatype u, MPI_Comm c) {
    return spoiled(PMPI_Allgather(in, n, t, out, m, u, c), out, m, u, ranks(c));
}

int MPI_Alltoall(const void *in, int n, MPI_Datatype t, void *out, int m, MPI_Datatype u, MPI_Comm c) {
    return spoiled(PMPI_Alltoall(in, n, t, out, m, u, c), out, m, u, ranks(c));
}

int MPI_Reduce_scatter_block(const void *in, void *out, int n, MPI_Datatype t, MPI_Op op, MPI_Comm c) {
    return spoiled(PMPI_Reduce_scatter_block(in, out, n, t, op, c), out, n, t, ranks(c));
}

int MPI_Barrier(MPI_Comm c) {
    is_victim();
    return victim == -1 ? MPI_SUCCESS : PMPI_Barrier(c);
}

/* Tag 0 is that of timed data, and 1 that of its answers. */
static const void *sent(const void *data, int n, int tag) {
    static char copy[SIZE];
    if (tag > 1 || !strikes(n)) return data;
    memcpy(copy, data, SIZE);
    copy[offset] ^= 1;
    return copy;
}

int MPI_Send(const void *data, int n, MPI_Datatype t, int to, int tag, MPI_Comm c) {
    return PMPI_Send(sent(data, n, tag), n, t, to, tag, c);
}

int MPI_Isend(const void *data, int n, MPI_Datatype t, int to, int tag, MPI_Comm c, MPI_Request *r) {
    return PMPI_Isend(sent(data, n, tag), n, t, to, tag, c, r);
}
