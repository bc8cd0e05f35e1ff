#include "puppet.h"

#include "trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROLES_MAX = 16 };

static role roles[ROLES_MAX];
static _Atomic size_t role_count;

static void start(belay_ctx *ctx, void *state, const void *args)
{
    puppet *self = state;
    self->role = *(role *const *)args;
    if (self->role->hooks)
        note(self->role->name, "start");
    script_run(ctx, self, NULL, self->role->on_start);
}

static void stop(belay_ctx *ctx, void *state, belay_stop_reason why, const belay_failure *cause)
{
    puppet *self = state;
    if (self->role->hooks)
        note(self->role->name, "%s%s%s", why == BELAY_STOPPING ? "stop" : "restart",
             cause ? " " : "", cause ? cause->kind : "");
    script_run(ctx, self, NULL, self->role->on_stop);
}

void puppet_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    puppet *self = state;
    char text[256];
    describe(msg, text, sizeof text);
    if (msg->type == SCRIPT && !msg->tag) {
        script_run(ctx, self, msg, msg->data);
        return;
    }
    note(self->role->name, "%s", text);
    script_run(ctx, self, msg, self->role->on_runtime);
}

void roles_clear(void)
{
    role_count = 0;
}

role *role_define(const role *given)
{
    if (role_count == ROLES_MAX)
        abort();
    role *self = memcpy(&roles[role_count], given, sizeof *given);
    self->props.start = start;
    self->props.receive = puppet_receive;
    self->props.stop = stop;
    self->props.state_size = sizeof(puppet);
    role_count++;
    return self;
}

role *role_named(const char *name)
{
    for (size_t i = 0; i < role_count; i++)
        if (strcmp(roles[i].name, name) == 0)
            return &roles[i];
    fprintf(stderr, "there is no role \"%s\"\n", name);
    abort();
}

belay_ref ref_of(const char *name)
{
    return (belay_ref){role_named(name)->ref};
}

const char *name_of(belay_ref ref)
{
    for (size_t i = 0; i < role_count; i++)
        if (roles[i].ref == ref.id)
            return roles[i].name;
    return "?";
}

belay_msg message(const char *script)
{
    return (belay_msg){.type = SCRIPT, .size = (uint32_t)strlen(script) + 1, .data = script};
}

static void describe_notice(const belay_msg *msg, const char *what, char *text, size_t room)
{
    const belay_failure *cause = msg->data;
    snprintf(text, room, "%s %s%s%s", name_of(msg->sender), what, msg->size ? " " : "",
             msg->size ? cause->kind : "");
}

void describe(const belay_msg *msg, char *text, size_t room)
{
    const char *script = msg->size ? msg->data : "";
    const belay_no_reply *no_reply = msg->data;
    const belay_quarantined *failed = msg->data;
    switch (msg->type) {
    case SCRIPT:
        if (msg->tag)
            snprintf(text, room, "#%" PRIu64 " %s", msg->tag, script);
        else
            snprintf(text, room, "%s", script);
        break;
    case BELAY_TERMINATED:
        describe_notice(msg, "terminated", text, room);
        break;
    case BELAY_RESTARTED:
        describe_notice(msg, "restarted", text, room);
        break;
    case BELAY_STARTED:
        describe_notice(msg, "started", text, room);
        break;
    case BELAY_TICK:
    case BELAY_SIGNAL:
        snprintf(text, room, "%s %" PRIu64, msg->type == BELAY_TICK ? "tick" : "signal", msg->tag);
        break;
    case BELAY_DRAINING:
        snprintf(text, room, "draining");
        break;
    case BELAY_READY:
        snprintf(text, room, "ready %u", ((const belay_ready *)msg->data)->events);
        break;
    case BELAY_NO_REPLY:
        snprintf(text, room, "#%" PRIu64 " %s%s%s", msg->tag, belay_strerror(no_reply->error),
                 no_reply->cause.kind[0] ? ": " : "", no_reply->cause.kind);
        break;
    case BELAY_QUARANTINED:
        snprintf(text, room, "%s failed %" PRIu64 "x with %s on {%s}", name_of(failed->actor),
                 failed->attempts, failed->cause.kind,
                 failed->type == SCRIPT ? (const char *)(failed + 1) : "");
        break;
    default:
        snprintf(text, room, "%s",
                 msg->type == BELAY_POISON ? "poison"
                 : msg->type == BELAY_KILL ? "kill"
                                           : "other");
    }
}
