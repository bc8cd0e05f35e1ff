/* The puppets' commands. Most make one call of the library with their words as its arguments. */
#include "puppet.h"

#include "trace.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS_MAX = 5 };

typedef struct command {
    belay_ctx *ctx;
    puppet *self;
    const belay_msg *msg;
    const char *words[WORDS_MAX];
} command;

/* What follows the verb. */
#define WORD(n) (c->words[n])
#define NUMBER(n) ((uint64_t)strtoll(WORD(n), NULL, 10))
#define NAME (c->self->role->name)
#define IS(verb) (strcmp(WORD(0), verb) == 0)

/* From a group of commands that does not have the verb. */
#define UNKNOWN ((belay_err)-1)

static belay_ref actor(const command *c, size_t n)
{
    return strcmp(WORD(n), "self") == 0   ? belay_self(c->ctx)
           : strcmp(WORD(n), "kept") == 0 ? c->self->kept
                                          : ref_of(WORD(n));
}

static belay_err ask(const command *c)
{
    belay_msg request = message(WORD(2));
    const belay_msg *reply;
    belay_err err = belay_ask(c->ctx, actor(c, 1), &request, *WORD(3) ? NUMBER(3) : 60000, &reply);
    if (!err)
        note(NAME, "got %s", (const char *)reply->data);
    return err;
}

static belay_err send_something(const command *c)
{
    belay_msg msg = message(WORD(2));
    if (IS("send")) /* TO SCRIPT */
        return belay_send(c->ctx, actor(c, 1), SCRIPT, msg.data, msg.size);
    if (IS("push")) /* TO SCRIPT, without waiting */
        return belay_post(c->ctx, actor(c, 1), &msg, BELAY_NO_WAIT);
    if (IS("ask")) /* TO SCRIPT [TIMEOUT] */
        return ask(c);
    if (IS("poison") || IS("kill")) /* WHOM */
        return belay_send(c->ctx, actor(c, 1), IS("kill") ? BELAY_KILL : BELAY_POISON, NULL, 0);
    if (IS("reply")) /* TEXT */
        return belay_reply(c->ctx, SCRIPT, WORD(1), strlen(WORD(1)) + 1);
    if (IS("forward")) { /* TO SCRIPT */
        msg.sender = c->msg->sender;
        return belay_post(c->ctx, actor(c, 1), &msg, 0);
    }
    if (IS("request")) { /* TO SCRIPT TAG [TIMEOUT] */
        msg.tag = NUMBER(3);
        return belay_request(c->ctx, actor(c, 1), &msg, *WORD(4) ? NUMBER(4) : BELAY_FOREVER);
    }
    if (!IS("keep")) /* the sender, as "kept" */
        return UNKNOWN;
    c->self->kept = c->msg->sender;
    return BELAY_OK;
}

static belay_err spawn(const command *c)
{
    role *child = role_named(WORD(1));
    belay_ref ref;
    belay_err err = belay_spawn(c->ctx, &child->props, child->name, &child, sizeof(role *), &ref);
    if (!err)
        child->ref = ref.id;
    return err;
}

static belay_err deal_with_actor(const command *c)
{
    if (IS("spawn")) /* ROLE */
        return spawn(c);
    if (IS("stop")) /* WHOM */
        return belay_stop(c->ctx, actor(c, 1));
    if (IS("drain")) /* WHOM TIMEOUT */
        return belay_drain(c->ctx, actor(c, 1), NUMBER(2));
    if (IS("watch")) /* WHOM [starts|restarts] */
        return belay_watch(c->ctx, actor(c, 1),
                           !*WORD(2)         ? 0
                           : *WORD(2) == 's' ? BELAY_WATCH_START
                                             : BELAY_WATCH_RESTARTS);
    if (IS("unwatch")) /* WHOM */
        return belay_unwatch(c->ctx, actor(c, 1));
    if (IS("replace")) { /* WHOM ROLE */
        role *next = role_named(WORD(2));
        return belay_replace(c->ctx, actor(c, 1), &next->props, &next, sizeof(role *));
    }
    if (!IS("lookup")) /* PATH */
        return UNKNOWN;
    belay_ref found;
    belay_err err = belay_lookup(c->ctx, WORD(1), &found);
    if (!err)
        note(NAME, "found %s", name_of(found));
    return err;
}

static void receive_loudly(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    note(((puppet *)state)->role->name, "loud");
    puppet_receive(ctx, state, msg);
}

static belay_err arrange_mail(const command *c)
{
    if (IS("timer")) /* KEY DELAY [PERIOD] */
        return belay_timer_start(c->ctx, NUMBER(1), NUMBER(2), NUMBER(3));
    if (IS("cancel")) /* KEY */
        return belay_timer_cancel(c->ctx, NUMBER(1));
    if (IS("poll")) /* FD EVENTS */
        return belay_fd_watch(c->ctx, (int)NUMBER(1), (unsigned)NUMBER(2));
    if (IS("catch") || IS("uncatch")) /* SIGNAL */
        return belay_signal_watch(c->ctx, (int)NUMBER(1), IS("catch"));
    if (IS("hold") || IS("release"))
        return belay_hold(c->ctx, IS("hold"));
    if (IS("become"))
        return belay_become(c->ctx, receive_loudly);
    if (IS("open")) { /* ends the stashing of "later" */
        c->self->role->open = true;
        return belay_unstash(c->ctx);
    }
    if (!IS("later")) /* SCRIPT: stashes the message, or runs the script once the role is open */
        return UNKNOWN;
    if (!c->self->role->open)
        return belay_stash(c->ctx);
    script_run(c->ctx, c->self, c->msg, WORD(1));
    return BELAY_OK;
}

typedef struct farewell {
    const char *channel;
    char text[32];
} farewell;

static void say_farewell(void *arg)
{
    const farewell *self = arg;
    note(self->channel, "freed %s", self->text);
    free(arg);
}

static void own(const command *c)
{
    farewell *cleanup = malloc(sizeof *cleanup);
    if (!cleanup)
        abort();
    cleanup->channel = NAME;
    snprintf(cleanup->text, sizeof cleanup->text, "%s", WORD(1));
    belay_defer(c->ctx, IS("own") ? BELAY_INSTANCE : BELAY_TURN, say_farewell, cleanup);
}

static void add(const command *c)
{
    puppet *self = c->self;
    self->count++;
    if (!self->on_heap)
        self->on_heap = belay_alloc(c->ctx, BELAY_INSTANCE, sizeof(int));
    if (self->on_heap && !belay_journal(c->ctx, self->on_heap, sizeof(int)))
        ++*self->on_heap;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unblocked = PTHREAD_COND_INITIALIZER;
static unsigned passes;

void unblock(void)
{
    pthread_mutex_lock(&mutex);
    passes++;
    pthread_cond_signal(&unblocked);
    pthread_mutex_unlock(&mutex);
}

static void block(const command *c)
{
    note(NAME, "blocked");
    pthread_mutex_lock(&mutex);
    while (!passes)
        pthread_cond_wait(&unblocked, &mutex);
    passes--;
    pthread_mutex_unlock(&mutex);
}

static belay_err act_alone(const command *c)
{
    puppet *self = c->self;
    if (IS("fail") || (IS("flaky") && self->role->faults-- > 0)) /* KIND */
        belay_fail(c->ctx, WORD(1), "on purpose");
    else if (IS("throw") || (IS("shaky") && self->role->faults-- > 0)) /* KIND */
        belay_throw(c->ctx, WORD(1), "on purpose");
    else if (IS("add")) /* to a count in the state, and to one in journalled memory */
        add(c);
    else if (IS("count"))
        note(NAME, "%d/%d", self->count, self->on_heap ? *self->on_heap : 0);
    else if (IS("children"))
        note(NAME, "%zu children", belay_child_count(c->ctx));
    else if (IS("clock"))
        note(NAME, "%" PRIu64 " ms", belay_now_ns(c->ctx) / 1000000);
    else if (IS("own") || IS("borrow")) /* TEXT, noted when the instance or the turn ends */
        own(c);
    else if (IS("log")) /* TEXT */
        belay_log(c->ctx, BELAY_INFO, "%s", WORD(1));
    else if (IS("block")) /* until unblock() */
        block(c);
    else if (!IS("flaky") && !IS("shaky"))
        return UNKNOWN;
    return BELAY_OK;
}

static void run_command(const command *c)
{
    static belay_err (*const groups[])(const command *) = {send_something, deal_with_actor,
                                                           arrange_mail, act_alone};
    belay_err err = UNKNOWN;
    for (size_t i = 0; err == UNKNOWN && i < sizeof groups / sizeof *groups; i++)
        err = groups[i](c);
    if (err == UNKNOWN)
        note(NAME, "%s", WORD(0));
    else if (err)
        note(NAME, "%s: %s", WORD(0), belay_strerror(err));
}

/* Ends the word at `*at`, which is plain or in braces. Returns whether its command goes on. */
static bool cut_word(char **at, const char **word)
{
    char *end = *at;
    *word = end + (*end == '{');
    for (int depth = 0; *end && (depth || !strchr("; ", *end)); end++) {
        depth += (*end == '{') - (*end == '}');
        if (*end == '}' && !depth)
            *end = '\0';
    }
    bool goes_on = *end == ' ';
    *at = end + strspn(end, "; ");
    *end = '\0';
    return goes_on;
}

void script_run(belay_ctx *ctx, puppet *self, const belay_msg *msg, const char *script)
{
    char text[512];
    snprintf(text, sizeof text, "%s", script ? script : "");
    for (char *at = text; *at;) {
        command c = {ctx, self, msg, {"", "", "", "", ""}};
        for (size_t n = 0; n < WORDS_MAX && cut_word(&at, &c.words[n]); n++) {
        }
        run_command(&c);
    }
}
