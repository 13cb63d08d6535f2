/* An MPI that gets one operation wrong in each batch, and reports success. For LD_PRELOAD.
 *
 * FAULT   drop, repeat, misplace, fetch (a wrong value), overrun, or tear (no atomicity at all)
 * OFFSET  where it strikes, in bytes from the start of the buffer under test
 * VISIT   which of a batch's operations at that offset it strikes, from 1
 */
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Below this offset linkgauge has its untimed traffic, and the guard of what it verifies. */
#define START (516 * 1024)

static int visits;

static int is(const char *fault) { return strcmp(getenv("FAULT"), fault) == 0; }

static int strikes(MPI_Aint at) {
  return at - START == atol(getenv("OFFSET")) && ++visits == atoi(getenv("VISIT"));
}

/* linkgauge calls this between batches. */
int MPI_Win_sync(MPI_Win window) {
  visits = 0;
  return PMPI_Win_sync(window);
}

int MPI_Accumulate(const void *value, int count, MPI_Datatype type, int rank, MPI_Aint at,
                   int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win window) {
  if (strikes(at)) {
    if (is("drop")) return MPI_SUCCESS;
    if (is("misplace")) at += 8;
    if (is("repeat")) PMPI_Accumulate(value, count, type, rank, at, target_count, target_type, op, window);
  }
  return PMPI_Accumulate(value, count, type, rank, at, target_count, target_type, op, window);
}

/* `compare` is null except for a compare-and-swap. */
static int fetch(const void *value, const void *compare, void *old, MPI_Datatype type, int rank,
                 MPI_Aint at, MPI_Op op, MPI_Win window) {
  const int struck = strikes(at);
  /* The dropped operation still fetches the right value, so only the memory can give it away. */
  if (struck && is("drop")) return PMPI_Fetch_and_op(value, old, type, rank, at, MPI_NO_OP, window);
  if (struck && is("misplace")) at += 8;
  for (int times = struck && is("repeat") ? 2 : 1; times > 0; times--) {
    if (compare) PMPI_Compare_and_swap(value, compare, old, type, rank, at, window);
    if (!compare) PMPI_Fetch_and_op(value, old, type, rank, at, op, window);
    if (struck) PMPI_Win_flush(rank, window);
  }
  if (struck && is("fetch")) *(uint8_t *)old ^= 0x10;
  return MPI_SUCCESS;
}

/* A 64-bit add as a read, a pause and a write. One origin alone gets the right answers. */
static int torn_add(const uint64_t *value, uint64_t *old, int rank, MPI_Aint at, MPI_Win window) {
  PMPI_Get(old, 8, MPI_BYTE, rank, at, 8, MPI_BYTE, window);
  PMPI_Win_flush(rank, window);
  usleep(2000);
  const uint64_t sum = *old + *value;
  PMPI_Put(&sum, 8, MPI_BYTE, rank, at, 8, MPI_BYTE, window);
  return PMPI_Win_flush(rank, window);
}

int MPI_Fetch_and_op(const void *value, void *old, MPI_Datatype type, int rank, MPI_Aint at,
                     MPI_Op op, MPI_Win window) {
  if (is("tear")) return torn_add(value, old, rank, at, window);
  return fetch(value, NULL, old, type, rank, at, op, window);
}

int MPI_Compare_and_swap(const void *value, const void *compare, void *old, MPI_Datatype type,
                         int rank, MPI_Aint at, MPI_Win window) {
  return fetch(value, compare, old, type, rank, at, MPI_OP_NULL, window);
}

static int count_of(int count, MPI_Aint at) {
  if (!strikes(at)) return count;
  return is("overrun") ? count + 1 : 0;
}

int MPI_Put(const void *from, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win window) {
  count = count_of(count, at);
  return PMPI_Put(from, count, type, rank, at, count, target_type, window);
}

int MPI_Get(void *to, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win window) {
  count = count_of(count, at);
  return PMPI_Get(to, count, type, rank, at, count, target_type, window);
}
