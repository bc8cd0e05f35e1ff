#include "soak.h"

#include <netinet/in.h>
#include <string.h>

void scrape(uint16_t port, const char *path)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0,
            "cannot reach the monitor\n");
    dprintf(fd, "GET %s HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n", path);

    FILE *connection = fdopen(fd, "r");
    char *answer = NULL;
    size_t room = 0;
    REQUIRE(connection && getdelim(&answer, &room, '\0', connection) > 0, "%s: no answer\n", path);
    REQUIRE(strstr(answer, " 200 OK\r\n"), "%s: %s\n", path, answer);
    free(answer);
    fclose(connection);
}
