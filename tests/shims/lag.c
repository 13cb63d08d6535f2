/* Makes rank 0's launcher slow to pass its news on, as it is when it has to wait for a core. */
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int fd, const void *bytes, size_t count) {
    int is_news = fd == STDOUT_FILENO && memmem(bytes, count, "@linkgauge ", 11);
    if (is_news && !strcmp(program_invocation_short_name, "linkgauge")) usleep(50000);
    return syscall(SYS_write, fd, bytes, count);
}
