/* What systemd tells a service through its environment, and the notices that go back: the protocols
 * of sd_listen_fds(3), sd_notify(3) and sd_watchdog_enabled(3). */
#ifndef BELAY_NET_SYSTEMD_H
#define BELAY_NET_SYSTEMD_H

#include "base/base.h"

/* A copy of the passed socket of `type` that has `name`, or of the first if that is empty. The
 * original stays open, so clients wait there while its listener restarts. Errors: BELAY_ESYSTEM. */
belay_err belay__systemd_socket(const char *name, int type, int *fd);

/* Does nothing unless a service manager listens. Returns false if the notice could not be sent. */
bool belay__systemd_notify(const char *notice);

/* The longest time between two signs of life, or 0 if none are wanted. */
uint64_t belay__systemd_watchdog_ns(void);

#endif
