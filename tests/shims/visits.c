/* Writes the offset of each of rank 0's operations to the file VISITS, a batch a line. For LD_PRELOAD. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static FILE *visits;

static void visit(MPI_Aint at) {
  if (!visits) visits = fopen(getenv("VISITS"), "w");
  fprintf(visits, "%ld ", (long)at);
}

/* linkgauge calls this between batches. */
int MPI_Win_sync(MPI_Win window) {
  if (visits) {
    fputc('\n', visits);
    fflush(visits);
  }
  return PMPI_Win_sync(window);
}

int MPI_Fetch_and_op(const void *value, void *old, MPI_Datatype type, int rank, MPI_Aint at,
                     MPI_Op op, MPI_Win window) {
  visit(at);
  return PMPI_Fetch_and_op(value, old, type, rank, at, op, window);
}

int MPI_Put(const void *from, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win window) {
  visit(at);
  return PMPI_Put(from, count, type, rank, at, target_count, target_type, window);
}

int MPI_Get(void *to, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win window) {
  visit(at);
  return PMPI_Get(to, count, type, rank, at, target_count, target_type, window);
}

/* Says whether the window's hints let Open MPI do an atomic without a lock. */
int MPI_Win_allocate(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *window) {
  char value[8] = "unset";
  int found;
  PMPI_Info_get(info, "acc_single_intrinsic", sizeof value - 1, value, &found);
  fprintf(stderr, "acc_single_intrinsic is %s\n", value);
  return PMPI_Win_allocate(size, unit, info, comm, base, window);
}
