/* For example-chat: one client talks to another and fails, and then the server is told to drain. */
#include "client.h"
#include "sweep.h"

#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static struct sockaddr_in bound;

/* The kernel chooses the port, whichever the program asks for. */
WRAP(int, bind, int fd, const struct sockaddr *address, socklen_t size)
{
    bound = *(const struct sockaddr_in *)(const void *)address;
    bound.sin_port = 0;
    return REAL(bind)(fd, (struct sockaddr *)&bound, size) ||
           getsockname(fd, (struct sockaddr *)&bound, &size);
}

void stage_visit(void)
{
    static int visits;
    if (++visits == 1) /* the program waits for its room to start */
        return;
    int listener = client_open(ntohs(bound.sin_port), "");
    int talker = client_open(ntohs(bound.sin_port), "hello\nand ");
    client_await(listener);
    client_say(talker, "goodbye\n/fail\n");
    client_await(talker);
    raise(SIGTERM);
    close(talker);
    close(listener);
}
