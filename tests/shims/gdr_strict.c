/* A stand-in for GDRCopy's libgdrapi.so.2, to test linkgauge's side where the real one cannot open.
 *
 * It aborts on a call out of order. Its mapping is a made-up address, so that using it other than
 * through the copy functions faults. They copy with CUDA where the thread has a context, and
 * otherwise take the pinned range for host memory. STAND_IN_LOSES_A_BYTE in the environment makes
 * copies short. Built with -DNO_DRIVER, it does not open. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define GPU_PAGE ((uintptr_t)1 << 16)
#define MAPPING ((uintptr_t)1 << 60)

typedef struct {
    int pins;
} connection_t;

typedef struct {
    uintptr_t address;
    size_t size;
    int mapped;
} pin_t;

static int copy(void *to, const void *from, size_t size) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), *context = NULL;
    if (getenv("STAND_IN_LOSES_A_BYTE")) size--;
    if (driver) ((int (*)(void **))dlsym(driver, "cuCtxGetCurrent"))(&context);
    if (context) return ((int (*)(void *, const void *, size_t))dlsym(driver, "cuMemcpy"))(to, from, size);
    memmove(to, from, size);
    return 0;
}

static void *behind(const pin_t *pin, uintptr_t mapped, size_t size) {
    assert(pin->mapped && mapped >= MAPPING && mapped - MAPPING + size <= pin->size);
    return (void *)(pin->address + (mapped - MAPPING));
}

void gdr_runtime_get_version(int *major, int *minor) {
    *major = 2;
    *minor = 99;
}

connection_t *gdr_open(void) {
#ifdef NO_DRIVER
    return NULL;
#else
    return calloc(1, sizeof(connection_t));
#endif
}

int gdr_close(connection_t *connection) {
    assert(connection->pins == 0);
    free(connection);
    return 0;
}

int gdr_pin_buffer(connection_t *connection, uintptr_t address, size_t size, uint64_t token, uint32_t space, pin_t **pin) {
    if (size == 0 || address % GPU_PAGE != 0 || token != 0 || space != 0) return EINVAL;
    *pin = calloc(1, sizeof(pin_t));
    if (!*pin) return ENOMEM;
    (*pin)->address = address;
    (*pin)->size = size;
    connection->pins++;
    return 0;
}

int gdr_unpin_buffer(connection_t *connection, pin_t *pin) {
    assert(!pin->mapped);
    connection->pins--;
    free(pin);
    return 0;
}

int gdr_map(connection_t *connection, pin_t *pin, uintptr_t *mapping, size_t size) {
    assert(!pin->mapped && size == pin->size);
    pin->mapped = 1;
    *mapping = MAPPING;
    return 0;
}

int gdr_unmap(connection_t *connection, pin_t *pin, uintptr_t mapping, size_t size) {
    assert(pin->mapped && mapping == MAPPING && size == pin->size);
    pin->mapped = 0;
    return 0;
}

int gdr_copy_to_mapping(const pin_t *pin, uintptr_t to, const void *from, size_t size) {
    return copy(behind(pin, to, size), from, size);
}

int gdr_copy_from_mapping(const pin_t *pin, void *to, uintptr_t from, size_t size) {
    return copy(to, behind(pin, from, size), size);
}
