/* The connection to NATS, which hides nats.c from the rest. It carries frames at most once: one
 * that is sent while the server is away is dropped, and the streams repair that. */
#ifndef BELAY_NATS_BROKER_H
#define BELAY_NATS_BROKER_H

#include "nats/frame.h"

#include <belay/nats.h>

typedef struct belay__broker belay__broker;

/* These are called on threads of nats.c, several at once, and never after the broker is closed. */
typedef struct belay__broker_hooks {
    void (*receive)(void *user, const char *bytes, size_t size);
    void (*reconnected)(void *user);
    void (*warn)(void *user, const char *text);
    void *user;
} belay__broker_hooks;

#define BELAY__ALL_NODES 0

/* Connects as `node`. `options` has its defaults filled in.
 * Errors: BELAY_EINVAL; BELAY_ESYSTEM; BELAY_ENOMEM. */
belay_err belay__broker_open(const belay__allocator *allocator, const belay_nats_options *options,
                             uint64_t node, const belay__broker_hooks *hooks,
                             belay__broker **broker);

/* Waits for the hooks to return. No other call may be under way. */
void belay__broker_close(belay__broker *broker);

/* Connects anew if nats.c has given up, as after two refused logins. One thread calls it. */
void belay__broker_reconnect(belay__broker *broker);

bool belay__broker_is_online(belay__broker *broker);

/* A frame is sent in three steps, so that frames leave in the order in which they were made, while
 * the lock that they were made under is dropped before the system call: take the send lock, load
 * one frame or none, and send and unlock. Taking the send lock may wait for a second or two, if the
 * server stalls. */
void belay__broker_lock(belay__broker *broker);
bool belay__broker_try_lock(belay__broker *broker);
size_t belay__broker_payload_max(const belay__broker *broker);
void belay__broker_load(belay__broker *broker, uint64_t to_node, const belay__frame *frame);
void belay__broker_send_and_unlock(belay__broker *broker);

#endif
