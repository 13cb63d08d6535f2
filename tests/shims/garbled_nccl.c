/* An NCCL that flips one bit of one allreduce's result on rank 1, and reports success. It is linked
 * against the real one, which has every other function.
 *
 * GARBLE="CALL OFFSET" picks that rank's CALLth call, and the byte. With an OFFSET of -1 the call hangs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef int AllReduce(void *, void *, size_t, int, int, void *, void *);
typedef int Copy(void *, void *, size_t);

int ncclAllReduce(void *in, void *out, size_t count, int type, int op, void *comm, void *stream) {
  static int calls;
  int rank = 0, chosen, offset;
  if (sscanf(getenv("GARBLE"), "%d %d", &chosen, &offset) != 2) abort();
  ((int (*)(void *, int *))dlsym(RTLD_NEXT, "ncclCommUserRank"))(comm, &rank);
  const int strikes = rank == 1 && ++calls == chosen;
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
