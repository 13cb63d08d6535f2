/* An NCCL that gets one call wrong, and reports success. It is linked against the real one, which has
 * every other function.
 *
 * GARBLE="CALL OFFSET" picks rank 1's CALLth allreduce of several elements, and the byte of its result
 * in which a bit flips. With an OFFSET of -1 the call hangs. Rank 0's CALLth send starts OFFSET bytes late. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef int AllReduce(void *, void *, size_t, int, int, void *, void *);
typedef int Send(void *, size_t, int, int, void *, void *);
typedef int Copy(void *, void *, size_t);

static int calls, offset;

static int is_chosen(void *comm, int victim) {
  int rank = 0, chosen;
  if (sscanf(getenv("GARBLE"), "%d %d", &chosen, &offset) != 2) abort();
  ((int (*)(void *, int *))dlsym(RTLD_NEXT, "ncclCommUserRank"))(comm, &rank);
  return rank == victim && ++calls == chosen;
}

int ncclSend(void *from, size_t count, int type, int peer, void *comm, void *stream) {
  if (is_chosen(comm, 0)) from = (char *)from + offset;
  return ((Send *)dlsym(RTLD_NEXT, "ncclSend"))(from, count, type, peer, comm, stream);
}

int ncclAllReduce(void *in, void *out, size_t count, int type, int op, void *comm, void *stream) {
  const int strikes = count > 1 && is_chosen(comm, 1);
  while (strikes && offset < 0) pause();
  const int status = ((AllReduce *)dlsym(RTLD_NEXT, "ncclAllReduce"))(in, out, count, type, op, comm, stream);
  if (!strikes) return status;

  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  char byte = 0;
  ((int (*)(void *))dlsym(driver, "cuStreamSynchronize"))(stream);
  ((Copy *)dlsym(driver, "cuMemcpyDtoH_v2"))(&byte, (char *)out + offset, 1);
  byte ^= 1;
  ((Copy *)dlsym(driver, "cuMemcpyHtoD_v2"))((char *)out + offset, &byte, 1);
  return status;
}
