/* A service for systemd. It keeps a TLS connection to a server. While that stands, it runs a
 * command again and again, and sends the server each line that the command prints.
 *
 *     example-service FILE
 *
 * FILE has these settings, of which the first two are needed. SIGHUP reads it again.
 *
 *     server localhost:4433
 *     command cat /proc/loadavg
 *     ca ca.pem
 *     every_ms 1000 */
#include "daemon.h"

#include <belay/net.h>

#include <errno.h>
#include <string.h>

enum { REPORT };          /* message types */
enum { SERVER, COMMAND }; /* endpoint keys */
enum { COMMAND_MS = 10000, VALUE_BYTES = 256 };

typedef struct settings {
    char server[VALUE_BYTES], ca[VALUE_BYTES], command[VALUE_BYTES];
    unsigned long every_ms;
} settings;

/* == The sampler == */

static void sampler_start(belay_ctx *ctx, void *state, const void *args)
{
    belay_copy_args(ctx, state, args);
    belay_timer_start(ctx, 0, 0, 0);
}

static void sampler_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    const settings *s = state;
    if (msg->type == BELAY_TICK) {
        const char *argv[] = {"sh", "-c", s->command, NULL};
        belay_net_exec(ctx, COMMAND, argv, &(belay_net_options){.deadline_ms = COMMAND_MS});
        belay_net_shutdown(ctx, COMMAND); /* it gets no input */
    } else if (msg->type == BELAY_FRAME) {
        belay_send(ctx, belay_parent(ctx), REPORT, msg->data, msg->size);
    } else if (msg->type == BELAY_EXITED) {
        const belay_exit *exit = msg->data;
        if (exit->status != 0)
            belay_log(ctx, BELAY_WARN, "the command ended with status %d", exit->status);
        belay_timer_start(ctx, 0, s->every_ms, 0);
    }
}

static const belay_props sampler_props = {
    .start = sampler_start, .receive = sampler_receive, .state_size = sizeof(settings)};

/* == The uplink == */

static void uplink_start(belay_ctx *ctx, void *state, const void *args)
{
    const settings *s = args;
    belay_net_options options = {.tls = true, .tls_ca = *s->ca ? s->ca : NULL};
    belay_copy_args(ctx, state, args);
    belay_net_connect(ctx, SERVER, s->server, &options);
}

static void uplink_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    if (msg->type == BELAY_CONNECTED)
        belay_spawn(ctx, &sampler_props, "sampler", state, sizeof(settings), NULL);
    else if (msg->type == BELAY_FRAME)
        belay_log(ctx, BELAY_INFO, "the server says: %s", (const char *)msg->data);
    else if (msg->type == REPORT)
        belay_net_write_frame(ctx, SERVER, msg->data, msg->size);
}

static const belay_rule try_again[] = {
    {.kind = "start", .decision = BELAY_STOP}, /* the settings are wrong */
    {.kind = "net", .decision = BELAY_RESTART, .backoff_min_ms = 50, .backoff_max_ms = 5000},
};
static const belay_strategy persistent = {BELAY_RULES(try_again)};

static const belay_props uplink_props = {
    .start = uplink_start,
    .receive = uplink_receive,
    .state_size = sizeof(settings),
    .wrapper = &persistent,        /* for the connection */
    .strategy = &persistent,       /* for the sampler's command */
    .mailbox_mark_bytes = 1 << 20, /* past this, the sampler waits for the server */
};

/* == The program == */

static bool take_setting(settings *s, const char *name, const char *value)
{
    char *end, *field = strcmp(name, "server") == 0    ? s->server
                        : strcmp(name, "command") == 0 ? s->command
                        : strcmp(name, "ca") == 0      ? s->ca
                                                       : NULL;
    if (field)
        return snprintf(field, VALUE_BYTES, "%s", value) < VALUE_BYTES;
    s->every_ms = strtoul(value, &end, 10);
    return strcmp(name, "every_ms") == 0 && s->every_ms && !*end;
}

/* Returns NULL, or what is wrong. */
static const char *read_settings(const char *path, settings *s)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return strerror(errno);
    *s = (settings){.every_ms = 1000};
    bool is_good = true;
    char name[16], value[VALUE_BYTES + 1];
    for (char line[2 * VALUE_BYTES]; is_good && fgets(line, sizeof line, file);) {
        int words = sscanf(line, "%15s %256[^\r\n]", name, value);
        is_good = words < 1 || (words == 2 && take_setting(s, name, value));
    }
    fclose(file);
    if (!is_good)
        return "a line is not a setting with its value";
    return *s->server && *s->command ? NULL : "it needs a server and a command";
}

/* If the uplink cannot start with the new settings, as with a bad address, it gets the old back. */
static void reload(belay_ctx *ctx, belay_ref uplink, void *path)
{
    settings next;
    const char *fault = read_settings(path, &next);
    if (fault)
        belay_log(ctx, BELAY_ERROR, "keeping the old settings: %s: %s", (char *)path, fault);
    else
        belay_replace(ctx, uplink, NULL, &next, sizeof next);
}

int main(int argc, char **argv)
{
    settings first;
    const char *fault = argc == 2 ? read_settings(argv[1], &first) : "usage: example-service FILE";
    if (fault)
        die(fault);
    return run_daemon(&(belay_daemon){.props = &uplink_props,
                                      .name = "uplink",
                                      .args = &first,
                                      .args_size = sizeof first,
                                      .user = argv[1],
                                      .on_reload = reload});
}
