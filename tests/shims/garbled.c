/* An MPI that spoils one message or collective call on one rank, and reports success. For LD_PRELOAD.
 *
 * GARBLE="RANK CALL OFFSET [SIZE]" flips one bit at OFFSET of the data of that rank's CALLth message
 * or call of SIZE bytes, or else of 4096. With a CALL of 0, the rank instead sleeps after each
 * allreduce, and with a RANK of -1 no barrier waits. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int victim, chosen;
static long offset, size = 4096;

static int is_victim(void) {
    int rank;
    if (sscanf(getenv("GARBLE"), "%d %d %ld %ld", &victim, &chosen, &offset, &size) < 3) abort();
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == victim;
}

static int strikes(MPI_Count count, MPI_Datatype type) {
    static int calls;
    MPI_Count element;
    PMPI_Type_size_x(type, &element);
    return is_victim() && count * element == size && ++calls == chosen;
}

static int spoiled(int code, void *output, MPI_Count count, MPI_Datatype type, int blocks) {
    if (strikes(count * blocks, type)) ((char *)output)[offset] ^= 1;
    return code;
}

static int ranks(MPI_Comm comm) {
    int count;
    PMPI_Comm_size(comm, &count);
    return count;
}

int MPI_Allreduce(const void *in, void *out, int n, MPI_Datatype t, MPI_Op op, MPI_Comm c) {
    int code = spoiled(PMPI_Allreduce(in, out, n, t, op, c), out, n, t, 1);
    if (is_victim() && chosen == 0) usleep(100000);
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
static const void *sent(const void *data, MPI_Count n, MPI_Datatype t, int tag) {
    if (tag > 1 || !strikes(n, t)) return data;
    char *copy = (char *)memcpy(malloc(size), data, size);
    copy[offset] ^= 1;
    return copy;
}

int MPI_Send(const void *data, int n, MPI_Datatype t, int to, int tag, MPI_Comm c) {
    return PMPI_Send(sent(data, n, t, tag), n, t, to, tag, c);
}

int MPI_Isend(const void *data, int n, MPI_Datatype t, int to, int tag, MPI_Comm c, MPI_Request *r) {
    return PMPI_Isend(sent(data, n, t, tag), n, t, to, tag, c, r);
}

#if MPI_VERSION >= 4
int MPI_Bcast_c(void *data, MPI_Count n, MPI_Datatype t, int root, MPI_Comm c) {
    return spoiled(PMPI_Bcast_c(data, n, t, root, c), data, n, t, 1);
}

int MPI_Send_c(const void *data, MPI_Count n, MPI_Datatype t, int to, int tag, MPI_Comm c) {
    return PMPI_Send_c(sent(data, n, t, tag), n, t, to, tag, c);
}
#endif
