/* A system with a server in it, whose connections do what their frames say:
 *
 *     echo TEXT   writes TEXT as a frame        ask TEXT   asks `observer`, and writes the answer
 *     bulk N      writes N bytes of a pattern   fail TEXT  writes TEXT, and then fails
 *     peer        writes the peer's address     note TEXT  sends `observer` a NOTE
 *     close, shutdown, stop, hold               do that; a RELEASE message ends the hold
 *
 * Any other frame is written back. Each test ends with a check for leaks. */
#ifndef NET_RIG_H
#define NET_RIG_H

#include "support/suite.h"

#include <belay/net.h>
#include <belay/testkit.h>

enum { PATIENCE_MS = 30000, KEY = 7 };

/* Each but RELEASE holds text. STOPPED has the kind of the cause, or nothing. */
enum { NOTE, STOPPED, QUESTION, ANSWER, RELEASE };

extern belay_system *rig_system;
extern belay_ctx *peer;     /* makes the test's connections */
extern belay_ctx *observer; /* hears from the actors */
extern belay_ref rig_server;
extern char rig_address[128]; /* that the server listens on */

/* Opens the two contexts. The two runners do that for their tests. */
void rig_open(belay_system *system);

void on_threads(test_body *body);
void on_threads_and_in_the_kit(test_body *body);

#define TEST_REAL(name) TEST_WITH(on_threads, name)
#define TEST_BOTH(name) TEST_WITH(on_threads_and_in_the_kit, name)

/* Starts the server. `props` gives settings for its connections' actors; both may be NULL. */
void serve_at(const char *address, const belay_net_options *options, const belay_props *props);
#define serve(...) serve_at("0", &(belay_net_options){__VA_ARGS__}, NULL)

/* Connects `peer` to the server, as half-open, and waits until that is done. */
void dial(uint64_t key, const belay_net_options *options);

void say(uint64_t key, const char *text);

/* The context's next message must be of `type`, and hold `text` unless that is NULL. */
#define expect(ctx, type, text) expect_at(ctx, type, text, __FILE__, __LINE__)
const belay_msg *expect_at(belay_ctx *ctx, uint32_t type, const char *text, const char *file,
                           int line);

/* The next message of `peer` must be a BELAY_DISCONNECTED of `kind`, whose text has `words`. */
void expect_failure(const char *kind, const char *words);

/* Takes raw frames until `size` bytes of the pattern of "bulk" have come. */
void expect_bulk(size_t size);

/* Nothing comes, once the system has settled. */
void expect_nothing(belay_ctx *ctx);

void tell(belay_ctx *ctx, uint32_t type, const char *text);

/* A stop hook that sends `observer` a STOPPED. */
void tell_stopped(belay_ctx *ctx, void *state, belay_stop_reason why, const belay_failure *cause);

/* A blocking socket that is connected to the server, and a read of exactly `text` from it. */
int raw_dial(void);
void raw_say(int fd, const char *text);
void raw_expect(int fd, const char *text);

/* A folder that is removed after the test; `name` in it. Valid until the eighth call after it. */
const char *scratch(const char *name);

#endif
