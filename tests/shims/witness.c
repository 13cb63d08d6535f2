/* Appends a byte to the file $WITNESS for each point that a worker has handed to its launcher. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int fd, const void *data, size_t size) {
    ssize_t written = syscall(SYS_write, fd, data, size);
    if (written == (ssize_t)size && size > 9 && !memcmp(data, "{\"Point\":", 9)) {
        int witness = open(getenv("WITNESS"), O_WRONLY | O_APPEND | O_CREAT, 0600);
        syscall(SYS_write, witness, ".", 1);
        close(witness);
    }
    return written;
}
