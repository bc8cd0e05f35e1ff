/* Passes every option struct, nested ones too, and prints "replaced" if all were read rightly.
 * Each ends just before a page that cannot be read, so a library that reads too much crashes.
 * With LATER, the structs have the field `added`, and the argument says in which one to set it. */
#include <belay.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FAIL, WHO };

static belay_rule decided;

static void *fenced(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0)
        abort();
    return pages + page - size;
}

static void first(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == FAIL)
        belay_throw(ctx, "worn", "asked to");
    belay_reply(ctx, WHO, "first", sizeof "first");
}

static void second(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)state;
    if (msg->type == FAIL)
        belay_throw(ctx, "early", "replaced one failure too soon");
    belay_reply(ctx, WHO, "replaced", sizeof "replaced");
}

/* Assigns the whole rule, so the library must have made room for it. */
static void decide(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    (void)ctx;
    (void)state;
    (void)c;
    *rule = decided;
}

static belay_err run(belay_system *system, const belay_props *props)
{
    belay_ctx *ctx;
    belay_ref actor;
    const belay_msg *reply;
    belay_err err = belay_ctx_open(system, &ctx);
    if (!err)
        err = belay_spawn(ctx, props, NULL, NULL, 0, &actor);
    for (int i = 0; i < 2 && !err; i++)
        err = belay_send(ctx, actor, FAIL, NULL, 0);
    if (!err)
        err = belay_ask(ctx, actor, &(belay_msg){.type = WHO}, 10000, &reply);
    if (!err)
        puts(reply->data);
    return err;
}

int main(int argc, char **argv)
{
    belay_props *replacement = fenced(sizeof *replacement);
    replacement->receive = second;

    /* The rule that matches is the second, so the stride counts. */
    belay_rule *rules = fenced(2 * sizeof *rules);
    rules[0] = (belay_rule){.kind = "other", .decision = BELAY_STOP};
    rules[1] = (belay_rule){.kind = "worn", .decision = BELAY_REPLACE, .props = replacement};

    belay_strategy *strategy = fenced(sizeof *strategy);
    *strategy = (belay_strategy){.rules = rules, .rule_count = 2};

    /* The first failure goes to the decider, and the second to the root's rules. */
    belay_props *undecided = fenced(sizeof *undecided);
    undecided->receive = first;
    decided = (belay_rule){.decision = BELAY_REPLACE, .props = undecided};
    belay_strategy *wrapper = fenced(sizeof *wrapper);
    wrapper->decide = decide;

    belay_props *props = fenced(sizeof *props);
    *props = (belay_props){.receive = first, .wrapper = wrapper};

    belay_config *config = fenced(sizeof *config);
    *config = (belay_config){.seed = 1, .strategy = strategy, .log_level = BELAY_SILENT};

    if (argc > 1) {
#ifdef LATER
        config->added = strcmp(argv[1], "config") == 0;
        props->added = strcmp(argv[1], "props") == 0;
        strategy->added = strcmp(argv[1], "strategy") == 0;
        rules[1].added = strcmp(argv[1], "rule") == 0;
        decided.added = strcmp(argv[1], "decider") == 0;
#else
        fprintf(stderr, "this release has no added field in %s\n", argv[1]);
        return 2;
#endif
    }

    belay_system *system = NULL;
    belay_err err = belay_system_create(config, &system);
    if (!err)
        err = run(system, props);
    if (err)
        puts(belay_strerror(err));
    belay_system_destroy(system);
    return 0;
}
