/* The host's side of a process link, against a child that writes anything: the ring's reader, the
 * records' reader, and the proxy with its replay of effects, in a seeded system.
 *
 * The input is a list of steps. Records get a true checksum, as otherwise none would pass; other
 * steps damage the ring. Whatever happens, each message must be settled exactly once. */
#include "process/ring.h"
#include "remote/proxy.h"

#include <stdlib.h>

enum { MESSAGES = 6 };
enum { RAW_RECORD, DONE, FAILED, EFFECT, DAMAGE_WORD, DAMAGE_POSITION, DIE, PAUSE, STEPS };

static struct {
    const uint8_t *at, *end;
} input;

static belay__ring ring;
static belay__ring_writer writer;
static belay__ring_reader reader;
static _Atomic uint64_t read_position;
static uint64_t first_unfinished, latest_call;
static belay_ref known_refs[4];

static uint64_t draw(size_t size)
{
    uint64_t value = 0;
    for (; size > 0 && input.at < input.end; size--)
        value = value << 8 | *input.at++;
    return value;
}

static const void *draw_bytes(size_t *size)
{
    *size = draw(2) % 600;
    if (*size > (size_t)(input.end - input.at))
        *size = (size_t)(input.end - input.at);
    input.at += *size;
    return input.at - *size;
}

static void put(const belay__wire *wire)
{
    size_t size = belay__wire_size(wire);
    if (belay__ring_has_room(&writer, size))
        belay__ring_put(&writer, wire, size);
    belay__ring_publish(&writer);
}

static void put_raw(void)
{
    size_t size;
    const void *bytes = draw_bytes(&size);
    belay__wire wire;
    size_t used = belay__wire_read(bytes, size, &wire);
    if (used > size || (used && used != belay__wire_size(&wire)))
        abort();
    if (used)
        put(&wire);
}

static void put_effect(void)
{
    belay__wire wire = {.head.kind = BELAY__WIRE_EFFECT};
    wire.head.flags = (uint8_t)draw(1);
    wire.head.op = (uint16_t)draw(1);
    wire.head.type = draw(1) ? BELAY_RESERVED + (uint32_t)draw(1) : 0;
    wire.head.options = (uint32_t)draw(1);
    wire.head.ref = draw(1) ? known_refs[draw(1) % 4] : (belay_ref){draw(8)};
    wire.head.sender = draw(1) ? known_refs[draw(1) % 4] : (belay_ref){draw(8)};
    wire.head.key = draw(1);
    wire.head.time_ms = draw(1);
    size_t size;
    wire.data = draw_bytes(&size);
    wire.head.size = (uint32_t)size;
    if (wire.head.flags & BELAY__WIRE_BUFFER)
        wire.buffer = draw_bytes(&wire.buffer_size);
    put(&wire);
}

static void put_done(bool failed)
{
    static const belay_failure failure = {.kind = "fuzz"};
    uint8_t flags = (uint8_t)(draw(1) & (BELAY__WIRE_HALTS | BELAY__WIRE_STASHED));
    first_unfinished += draw(1) % 4 / 3; /* merged with the one before it */
    put(&(belay__wire){.head = {.kind = BELAY__WIRE_DONE,
                                .flags = flags,
                                .size = failed ? sizeof failure : 0,
                                .turn = first_unfinished++},
                       .data = &failure});
}

static belay__link_result fuzz_next(belay__link *link, belay__arrival *arrival, belay__loss *loss)
{
    (void)link;
    *arrival = (belay__arrival){0};
    *loss = (belay__loss){.failure.kind = "crash.fuzz", .begun = first_unfinished};
    switch (input.at < input.end ? draw(1) % STEPS : DIE) {
    case RAW_RECORD:
        put_raw();
        break;
    case DONE:
    case FAILED:
        put_done(input.at[-1] % STEPS == FAILED);
        break;
    case EFFECT:
        put_effect();
        break;
    case DAMAGE_WORD:
        put_effect();
        ring.words[(reader.at / 8 + draw(1)) % (BELAY__RING_BYTES / 8)] ^= draw(8);
        break;
    case DAMAGE_POSITION:
        ring.written += draw(draw(1) % 9);
        break;
    case DIE:
        loss->begun -= draw(1) % 2;
        if (draw(1) % 2)
            loss->begun = BELAY__BEGUN_UNKNOWN;
        return BELAY__LOST;
    default:
        break;
    }
    belay__ring_result result = belay__ring_take(&reader, &arrival->wire);
    belay__ring_release(&reader);
    return result == BELAY__RING_RECORD  ? BELAY__ARRIVED
           : result == BELAY__RING_EMPTY ? BELAY__NOTHING_YET
                                         : BELAY__LOST;
}

static belay__sent fuzz_send(belay__link *link, const belay__wire *wire)
{
    (void)link;
    if (wire->head.turn > latest_call &&
        (wire->head.kind != BELAY__WIRE_TURN || wire->head.flags & BELAY__WIRE_FIRST))
        first_unfinished = wire->head.turn;
    if (wire->head.turn)
        latest_call = wire->head.turn;
    return BELAY__SENT;
}

static bool fuzz_prepare_wait(belay__link *link, bool expecting)
{
    (void)link;
    return !expecting;
}

static void fuzz_force_stop(belay__link *link, uint64_t grace_ms)
{
    (void)link, (void)grace_ms;
}

static void fuzz_close(belay__link *link)
{
    (void)link;
}

/* Each link begins close to the end of the ring, so that frames run on behind it. */
static belay__link *connect_fuzz(belay__executor_factory *factory, belay__runner *r,
                                 const char **kind)
{
    static const belay__link_ops ops = {fuzz_send, fuzz_next, fuzz_prepare_wait, fuzz_force_stop,
                                        fuzz_close};
    static belay__link link = {&ops, 4, 1 << 20};
    (void)factory, (void)r, (void)kind;
    uint64_t at = BELAY__RING_BYTES - 128;
    writer =
        (belay__ring_writer){.is_checked = true, .ring = &ring, .read = &read_position, .at = at};
    reader.is_checked = true;
    reader.ring = &ring;
    reader.read = &read_position;
    ring.written = read_position = reader.at = reader.written = at;
    memset(&ring.words[at / 8], 0, 4096);
    memset(ring.words, 0, 4096);
    return &link;
}

static belay_err check(belay__executor_factory *factory, belay_system *system,
                       const belay_props *props)
{
    (void)factory, (void)system, (void)props;
    return BELAY_OK;
}

static belay__executor *open_fuzz(belay__executor_factory *factory, belay__runner *r)
{
    return belay__proxy_open(factory, r, connect_fuzz);
}

static void never_called(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state, (void)msg;
    abort();
}

static void count_release(void *count)
{
    ++*(int *)count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static belay__executor_factory factory = {.check = check, .open = open_fuzz};
    static const belay_rule rules[] = {
        {.kind = "fuzz", .decision = BELAY_RESUME},
        {.decision = BELAY_RESTART, .max_restarts = 8, .retries = 1},
    };
    static const belay_strategy wrapper = {BELAY_RULES(rules)};
    input.at = data;
    input.end = data + size;
    first_unfinished = latest_call = 0;

    belay_system *system;
    belay_ctx *ctx;
    belay_props props = {.receive = never_called,
                         .wrapper = &wrapper,
                         .transactional = draw(1) % 2,
                         .placement = BELAY_OWN_PROCESS,
                         .mailbox_max_bytes = 1024};
    if (belay_system_create(&(belay_config){.seed = 1, .log_level = BELAY_SILENT}, &system) ||
        belay_ctx_open(system, &ctx))
        abort();
    system->factories[BELAY_OWN_PROCESS] = &factory;
    known_refs[1] = belay_self(ctx);
    known_refs[2] = belay_system_root(system);
    if (belay_spawn(ctx, &props, "child", NULL, 0, &known_refs[3]))
        abort();

    /* A message that is settled lets go of its buffer. */
    int releases[MESSAGES] = {0};
    for (int i = 0; i < MESSAGES; i++) {
        belay_buffer *buffer = belay_buffer_wrap(ctx, BELAY_TURN, &releases[i], 1, count_release);
        belay_post(ctx, known_refs[3], &(belay_msg){.buffer = buffer}, 0);
    }
    belay_system_settle(system, BELAY_FOREVER);
    belay_system_destroy(system);
    for (int i = 0; i < MESSAGES; i++)
        if (releases[i] != 1)
            abort();
    return 0;
}
