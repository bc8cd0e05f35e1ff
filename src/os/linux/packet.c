#include "os/packet.h"

#include <errno.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* One control message with descriptors, as the kernel lays it out. */
typedef union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(BELAY__PACKET_FDS * sizeof(int))];
} rights;

int belay__packet_socketpair(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
}

void belay__packet_limit_queue(int socket_fd)
{
    /* The kernel raises it to its minimum. */
    setsockopt(socket_fd, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
}

int belay__packet_send(int socket_fd, const belay__packet *packet, bool wait)
{
    struct iovec body = {packet->bytes, packet->size};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    rights control = {.bytes = {0}};
    if (packet->fd_count) {
        size_t size = packet->fd_count * sizeof(int);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = (socklen_t)CMSG_LEN(size);
        memcpy(control.bytes + CMSG_LEN(0), packet->fds, size);
        message.msg_control = &control;
        message.msg_controllen = (socklen_t)CMSG_SPACE(size);
    }
    /* A user may have only so many descriptors on their way, and nothing tells when they land. */
    enum { CROWDED_TRIES = 1000 };
    for (int tries = 0;
         sendmsg(socket_fd, &message, MSG_NOSIGNAL | (wait ? 0 : MSG_DONTWAIT)) < 0;) {
        if (errno == ETOOMANYREFS && wait && tries++ < CROWDED_TRIES)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

int belay__packet_receive(int socket_fd, belay__packet *packet)
{
    struct iovec body = {packet->bytes, packet->size};
    rights control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    packet->fd_count = 0;
    ssize_t size = recvmsg(socket_fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0)
        return -1;
    if (message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
        packet->fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(packet->fds, control.bytes + CMSG_LEN(0), packet->fd_count * sizeof(int));
    }
    if ((size_t)size == packet->size && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return 0;
    belay__packet_close(packet);
    errno = message.msg_flags & MSG_CTRUNC ? EMFILE : size ? EPROTO : EPIPE;
    return -1;
}

void belay__packet_close(belay__packet *packet)
{
    while (packet->fd_count)
        close(packet->fds[--packet->fd_count]);
}
