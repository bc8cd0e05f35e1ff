/* Kinds: checking and copying one, and its actor. A kind is attached to the store from its spawn
 * until its actor has stopped, so mail waits through that actor's start and restarts. */
#include "base/error.h"
#include "base/layout.h"
#include "store/turn.h"

#include <stdlib.h>

enum { PARK_AFTER_DEFAULT = 10, STASH_MAX_DEFAULT = 1000, CEILING_DEFAULT_BYTES = 256 << 20 };

/* == The copy == */

static belay_err check_rule(const belay_rule *rule, size_t index)
{
    const char *fault = belay__engine_rule_fault(rule);
    if (!fault && (rule->props || rule->args))
        fault = "decision: an entity cannot be replaced";
    return fault ? belay__error(BELAY_EINVAL, "strategy->rules[%zu].%s", index, fault) : BELAY_OK;
}

static belay_err read_strategy(uint64_t layout, const belay_strategy *given, belay_strategy *out)
{
    *out = (belay_strategy){0};
    if (!given)
        return BELAY_OK;
    belay_err err = belay__layout_read(out, sizeof *out, given,
                                       belay__layout_size(layout, BELAY__STRATEGY), "strategy");
    if (err)
        return err;
    if (out->scope != BELAY_ONE_FOR_ONE)
        return belay__error(BELAY_EINVAL, "strategy->scope: must be BELAY_ONE_FOR_ONE");
    if (out->rule_count > INT16_MAX || (out->rule_count && (!out->rules || out->decide)))
        return belay__error(BELAY_EINVAL, "strategy->rules: give either rules or a decider");
    return BELAY_OK;
}

static belay_err check_kind(belay_kind *kind)
{
    if (!kind->receive)
        return belay__error(BELAY_EINVAL, "receive: is NULL");
    if (kind->state_size > BELAY_VALUE_MAX)
        return belay__error(BELAY_EINVAL, "state_size: is above BELAY_VALUE_MAX");
    if (kind->version == BELAY__ANY_VERSION)
        return belay__error(BELAY_EINVAL, "version: must be below UINT32_MAX");
    kind->park_after = kind->park_after ? kind->park_after : PARK_AFTER_DEFAULT;
    kind->stash_max = kind->stash_max ? kind->stash_max : STASH_MAX_DEFAULT;
    if (!kind->mailbox_max_bytes)
        kind->mailbox_max_bytes = CEILING_DEFAULT_BYTES;
    if (kind->mailbox_mark_bytes > kind->mailbox_max_bytes)
        return belay__error(BELAY_EINVAL, "mailbox_mark_bytes: is above mailbox_max_bytes");
    return BELAY_OK;
}

/* One block holds the spec, the arguments, and the rules with their kinds. */
static belay_err copy_spec(uint64_t layout, const belay_kind *kind, belay__slice args,
                           belay__kind_spec **out)
{
    enum { ALIGN = _Alignof(max_align_t), KIND_BYTES = sizeof((belay_failure *)0)->kind };
    belay_strategy strategy;
    belay_err err = read_strategy(layout, kind->strategy, &strategy);
    if (err)
        return err;
    size_t args_at = (sizeof **out + ALIGN - 1) / ALIGN * ALIGN;
    size_t rules_at = args_at + (args.size + ALIGN - 1) / ALIGN * ALIGN;
    size_t kinds_at = rules_at + strategy.rule_count * sizeof(belay_rule);
    char *block = malloc(kinds_at + strategy.rule_count * KIND_BYTES);
    if (!block)
        return belay__no_memory();
    belay_rule *rules = (belay_rule *)(void *)(block + rules_at);
    size_t rule_size = belay__layout_size(layout, BELAY__RULE);
    for (size_t i = 0; i < strategy.rule_count && !err; i++) {
        err = belay__layout_read(&rules[i], sizeof *rules,
                                 (const char *)strategy.rules + i * rule_size, rule_size, "rule");
        if (!err)
            err = check_rule(&rules[i], i);
        if (!err && rules[i].kind)
            rules[i].kind =
                memcpy(block + kinds_at + i * KIND_BYTES, rules[i].kind, strlen(rules[i].kind) + 1);
    }
    if (err) {
        free(block);
        return err;
    }
    strategy.rules = rules;
    belay__put_slice((unsigned char *)block + args_at, args);
    *out = (belay__kind_spec *)(void *)block;
    **out = (belay__kind_spec){*kind, strategy, args.size ? block + args_at : NULL, args.size, 1};
    (*out)->kind.strategy = &(*out)->strategy;
    return BELAY_OK;
}

/* == Attaching == */

/* Takes the name for a spawn that is about to happen. */
static belay_err reserve(belay__store *store, const char *name, belay__kind **out)
{
    belay__kind *kind = belay__kind_find(store, belay__slice_of(name, strlen(name)));
    if (store->is_closed)
        return belay__error(BELAY_ESTOPPED, "the store has stopped");
    if (kind && kind->spec && !belay__engine_is_alive(store->system, kind->ref))
        belay__kind_detach(kind);
    if (kind && (kind->spec || kind->is_reserved))
        return belay__error(BELAY_EEXIST, "name: the kind %s is running", name);
    if (!kind) {
        kind = calloc(1, sizeof *kind);
        if (!kind)
            return belay__no_memory();
        memcpy(kind->name, name, strlen(name));
        kind->store = store;
        kind->next = store->kinds;
        store->kinds = kind;
    }
    kind->is_reserved = true;
    *out = kind;
    return BELAY_OK;
}

static void attach(belay__kind *kind, belay__kind_spec *spec, belay_ref ref)
{
    belay__store *store = kind->store;
    kind->spec = spec;
    kind->singleton_epoch = 0;
    kind->ref = ref;
    belay__kind_review(kind);
    store->mail_scan.is_stale = store->wait_scan.is_stale = true;
    belay__wake_writer(store);
    if (kind->is_started)
        belay__wake_clock(store);
    if (kind->is_started && kind->runnable.first)
        belay__wake_worker(kind);
}

/* == The actor == */

/* It may run before or after attach(). A restart has stopped all workers. */
static void kind_start(belay_ctx *ctx, void *state, const void *args)
{
    belay__kind *kind = *(belay__kind **)memcpy(state, args, sizeof(belay__kind *));
    char path[sizeof kind->path];
    belay__engine_path(ctx, path, sizeof path);
    belay__store_lock(kind->store);
    memcpy(kind->path, path, sizeof path);
    kind->is_started = true;
    kind->has_standby = kind->wants_worker = false;
    kind->to_wake.id = kind->idle.size = 0;
    belay__wake_clock(kind->store);
    if (kind->runnable.first)
        belay__wake_worker(kind);
    belay__store_unlock(kind->store, ctx);
}

static void spawn_worker(belay_ctx *ctx, belay__kind *kind)
{
    enum { RETRY_MS = 50 };
    belay_props props = {.start = belay__worker_start,
                         .receive = belay__worker_receive,
                         .state_size = sizeof(belay__kind *)};
    belay_ref worker = {0};
    if (belay_spawn(ctx, &props, NULL, &kind, sizeof(belay__kind *), &worker) == BELAY_OK &&
        belay__engine_wake(ctx, worker))
        return;
    belay__store_lock(kind->store);
    kind->wants_worker = true;
    belay__store_unlock(kind->store, ctx);
    belay_timer_start(ctx, 0, RETRY_MS, 0);
}

void belay__kind_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    belay__kind *kind = *(belay__kind **)state;
    if (msg->type < BELAY_RESERVED) {
        belay__engine_emit(ctx,
                           &(belay_event){.type = BELAY_EVENT_DEAD_LETTER,
                                          .actor = belay_self(ctx),
                                          .msg = msg,
                                          .reason = "a kind takes no mail; see belay_entity()"});
        belay__engine_fail_ask(ctx, msg->sender, belay_self(ctx), BELAY_EINVAL, NULL);
        return;
    }
    belay__store_lock(kind->store);
    bool wants_worker = kind->wants_worker, is_escalating = kind->is_escalating;
    kind->wants_worker = kind->is_escalating = false;
    if (is_escalating) {
        kind->escalation.at_start = kind->escalation.state_lost = false;
        belay__fail_with(ctx, &kind->escalation);
    }
    belay__store_unlock(kind->store, ctx);
    if (wants_worker)
        spawn_worker(ctx, kind);
}

static belay_err spawn(belay__store *store, belay_ctx *ctx, belay__kind_spec *spec,
                       const char *name, belay_ref *ref)
{
    belay__kind *kind = NULL;
    belay_ctx *own = belay__turn_of(ctx) ? belay__turn_of(ctx)->worker : ctx;
    belay__store_lock(store);
    belay_err err = reserve(store, name, &kind);
    belay__store_unlock(store, own);
    if (err)
        return err;
    /* The mark only lets senders pause for this actor; see belay__route_relieve(). */
    belay_props props = {.start = kind_start,
                         .receive = belay__kind_receive,
                         .state_size = sizeof(belay__kind *),
                         .mailbox_mark_bytes = 1 << 20};
    belay_ref spawned;
    /* A fault of the test kit must not leave the name reserved by jumping out of the call. */
    sigjmp_buf *landing = ctx->landing;
    ctx->landing = NULL;
    err = belay_spawn(ctx, &props, name, &kind, sizeof(belay__kind *), &spawned);
    ctx->landing = landing;
    belay__store_lock(store);
    kind->is_reserved = false;
    if (!err)
        attach(kind, spec, spawned);
    belay__store_unlock(store, own);
    if (!err && ref)
        *ref = spawned;
    return err;
}

belay_err belay_kind_spawn_sized(uint64_t layout, size_t kind_size, belay_ctx *ctx,
                                 const belay_kind *given, const char *name, const void *args,
                                 size_t args_size, belay_ref *ref)
{
    if (!given || (!args && args_size))
        return belay__error(BELAY_EINVAL, "%s: is NULL", given ? "args" : "kind");
    if (args_size > BELAY_SIZE_MAX)
        return belay__error(BELAY_EINVAL, "args_size: is above BELAY_SIZE_MAX");
    belay__store *store;
    belay_kind kind;
    belay__kind_spec *spec = NULL;
    belay_err err = belay__store_of(ctx, &store);
    if (!err)
        err = belay__kind_check_name(name, "name");
    if (!err)
        err = belay__layout_read(&kind, sizeof kind, given, kind_size, "kind");
    if (!err)
        err = check_kind(&kind);
    if (!err)
        err = copy_spec(layout, &kind, belay__slice_of(args, args_size), &spec);
    if (!err)
        err = spawn(store, ctx, spec, name, ref);
    if (err)
        free(spec);
    return err == BELAY_ENOMEM ? belay__out_of_memory(ctx) : err;
}
