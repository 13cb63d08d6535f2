/* As a worker ends, appends a line of JSON to the file $GPU_STATE: the state of its process and its
 * CUDA context, in which its last benchmark ran. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CUDA(name, type, ...)                                                        \
    do {                                                                             \
        void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);              \
        if (!driver || ((int (*) type)dlsym(driver, name))(__VA_ARGS__)) abort();    \
    } while (0)

/* CU_LIMIT_STACK_SIZE to CU_LIMIT_PERSISTING_L2_CACHE_SIZE. */
enum { LIMITS = 7 };

/* Threads that sleep, as the driver's own do, cost the next benchmark nothing. */
static int a_thread_spins(void) {
    const clock_t before = clock();
    usleep(100000);
    return clock() - before > CLOCKS_PER_SEC / 20;
}

int MPI_Finalize(void) {
    unsigned flags = 0;
    int cache = 0;
    size_t free_bytes = 0, total = 0;
    cpu_set_t cores;
    FILE *file = fopen(getenv("GPU_STATE"), "a");
    if (!file || sched_getaffinity(0, sizeof cores, &cores)) abort();
    CUDA("cuCtxGetFlags", (unsigned *), &flags);
    CUDA("cuCtxGetCacheConfig", (int *), &cache);
    CUDA("cuMemGetInfo_v2", (size_t *, size_t *), &free_bytes, &total);

    fprintf(file, "{\"free_mib\":%zu,\"settings\":{\"flags\":%u,\"cache\":%d", free_bytes >> 20, flags, cache);
    for (int limit = 0; limit < LIMITS; limit++) {
        /* A card may lack a limit, which then stays 0. */
        size_t value = 0;
        ((int (*)(size_t *, int))dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxGetLimit"))(&value, limit);
        fprintf(file, ",\"limit %d\":%zu", limit, value);
    }
    fprintf(file, ",\"a thread spins\":%d,\"cores\":%d}}\n", a_thread_spins(), CPU_COUNT(&cores));
    fclose(file);
    return ((int (*)(void))dlsym(RTLD_NEXT, "MPI_Finalize"))();
}
