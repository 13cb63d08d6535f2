/* A libgdrapi.so.2 for a heap in host memory, where every mapping is the identity. NVSHMEM's UCX
 * transport does not start without GDRCopy; with this it runs on any GPU host. */
#include <stdint.h>
#include <string.h>

typedef unsigned long handle_t;

void gdr_runtime_get_version(int *major, int *minor) {
    *major = 2;
    *minor = 5;
}

int gdr_driver_get_version(void *connection, int *major, int *minor) {
    gdr_runtime_get_version(major, minor);
    return 0;
}

void *gdr_open(void) {
    static int connection;
    return &connection;
}

int gdr_pin_buffer(void *connection, unsigned long address, size_t size, uint64_t token, uint32_t space, handle_t *pin) {
    *pin = address;
    return 0;
}

int gdr_map(void *connection, handle_t pin, void **mapping, size_t size) {
    *mapping = (void *)pin;
    return 0;
}

/* The structure has five words, and the first is the pinned address. */
int gdr_get_info(void *connection, handle_t pin, uint64_t *info) {
    memset(info, 0, 5 * sizeof *info);
    info[0] = pin;
    return 0;
}

int gdr_get_info_v2(void *connection, handle_t pin, uint64_t *info) { return gdr_get_info(connection, pin, info); }

int gdr_copy_to_mapping(handle_t pin, void *to, const void *from, size_t size) {
    memcpy(to, from, size);
    return 0;
}

int gdr_copy_from_mapping(handle_t pin, void *to, const void *from, size_t size) {
    return gdr_copy_to_mapping(pin, to, from, size);
}

int gdr_unmap(void *connection, handle_t pin, void *mapping, size_t size) { return 0; }
int gdr_unpin_buffer(void *connection, handle_t pin) { return 0; }
int gdr_close(void *connection) { return 0; }
