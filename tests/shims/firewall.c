/* Refuses connections to the launchers' own channel, as a firewall between two hosts would. */
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int connect(int fd, const struct sockaddr *address, socklen_t size) {
    if (address->sa_family == AF_UNIX && memmem(address, size, "\0linkgauge-", 11)) {
        errno = ECONNREFUSED;
        return -1;
    }
    return syscall(SYS_connect, fd, address, size);
}
