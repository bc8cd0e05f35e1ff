/* When its start fails, libmicrohttpd 1.0 closes the listening socket and 0.9 does not. This
 * program replaces the library's start, so as to play both whichever is installed. */
#include "monitor/site.h"

#include <microhttpd.h>

#include <fcntl.h>
#include <unistd.h>

static bool library_closes;
static int listening_fd;

BELAY_API struct MHD_Daemon *MHD_start_daemon(unsigned int flags, uint16_t port,
                                              MHD_AcceptPolicyCallback apc, void *apc_cls,
                                              MHD_AccessHandlerCallback dh, void *dh_cls, ...)
{
    (void)flags, (void)port, (void)apc, (void)apc_cls, (void)dh;
    va_list options;
    va_start(options, dh_cls);
    assert_int_equal(va_arg(options, int), MHD_OPTION_LISTEN_SOCKET);
    listening_fd = va_arg(options, int);
    va_end(options);
    if (library_closes) {
        /* Another thread of the program gets the number at once. */
        int other = site_socket();
        assert_int_equal(dup2(other, listening_fd), listening_fd);
        close(other);
    }
    return NULL;
}

static void the_listening_socket_is_closed_exactly_once(void **state)
{
    rig *r = *state;
    belay_monitor *monitor;
    assert_int_equal(belay_monitor_start(r->system, NULL, &monitor), BELAY_ESYSTEM);
    assert_int_equal(fcntl(listening_fd, F_GETFD), -1);

    library_closes = true;
    assert_int_equal(belay_monitor_start(r->system, NULL, &monitor), BELAY_ESYSTEM);
    assert_int_equal(close(listening_fd), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {THREADED(the_listening_socket_is_closed_exactly_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
