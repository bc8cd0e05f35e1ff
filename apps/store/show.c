/* The subcommands that print. Each prints a heading and then one line for each thing, with tabs
 * between the fields. No stored byte reaches the terminal unescaped. */
#include "tool.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* == Fields == */

static void print_key(belay__slice key)
{
    char text[3 * BELAY_KEY_MAX + 4];
    belay__key_print(key, text, sizeof text);
    fputs(text, stdout);
}

static void print_name(belay__slice name, char between)
{
    print_key(belay__name_kind(name));
    putchar(between);
    print_key(belay__name_key(name));
}

static void print_text(const char *text)
{
    for (; *text; text++)
        putchar(*text >= ' ' && *text < 0x7f ? *text : '?');
}

static void print_time(uint64_t time_ms)
{
    struct tm parts;
    char text[64] = "never";
    time_t seconds = (time_t)(time_ms / 1000);
    if (time_ms != BELAY__NEVER_MS && gmtime_r(&seconds, &parts))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    fputs(text, stdout);
}

static void print_failure(const belay_failure *failure)
{
    print_text(failure->kind);
    fputs(": ", stdout);
    print_text(failure->text);
    if (failure->file[0]) {
        fputs(" (", stdout);
        print_text(failure->file);
        printf(":%" PRIu32 ")", failure->line);
    }
}

static void print_address(belay__slice address)
{
    belay__target target = belay__target_read(address);
    if (target.name.size)
        print_name(target.name, '/');
    else
        putchar('-');
}

/* The fields TYPE, FROM and DATA. */
static void print_message(const belay__message *message)
{
    if (message->type == BELAY_TICK || message->type == BELAY_NO_REPLY)
        fputs(message->type == BELAY_TICK ? "tick\t" : "no-reply\t", stdout);
    else
        printf("%" PRIu32 "\t", message->type);
    print_address(message->sender);
    fputs(message->data.size ? "\t" : "\t-", stdout);
    for (size_t i = 0; i < message->data.size; i++)
        printf("%02x", message->data.data[i]);
    if (message->has_buffer)
        printf("+buffer(%zu)", message->buffer.size);
}

/* == The store == */

static bool count_tuple(void *count, const belay__tuple *tuple)
{
    (void)tuple;
    ++*(uint64_t *)count;
    return true;
}

void show_status(tool *self)
{
    belay__fence fence;
    uint64_t commands = 0;
    tool_check(self, self->backend->ops->read_fence(self->backend, &fence));
    tool_each(self, BELAY__COMMANDS, NULL, count_tuple, &commands);
    printf("schema\t%d\nopened\t%" PRIu64 " times\nstate\t%s\ncommits\t%" PRIu64
           "\nwaiting\t%" PRIu64 "\nparked\t%" PRIu64 "\nquarantined\t%" PRIu64
           "\ncommands\t%" PRIu64 "\n",
           BELAY__SCHEMA_VERSION, fence.epoch,
           fence.unclean ? "in use, or its process died" : "closed", fence.sequence,
           fence.totals.waiting, fence.totals.parked, fence.totals.quarantined, commands);
}

typedef struct kind_counts {
    unsigned char name[BELAY_KIND_MAX + 1];
    uint64_t tuples[BELAY__RELATIONS], parked, bytes;
} kind_counts;

static bool count_for_kind(void *user, const belay__tuple *tuple)
{
    belay__builder *kinds = user;
    kind_counts fresh = {0};
    belay__slice name = belay__name_kind(tuple->name);
    memcpy(fresh.name, name.data, name.size < BELAY_KIND_MAX ? name.size : BELAY_KIND_MAX);
    size_t at = 0;
    while (at < kinds->size && memcmp(kinds->data + at, fresh.name, sizeof fresh.name) != 0)
        at += sizeof fresh;
    if (at == kinds->size && !belay__builder_add(kinds, &fresh, sizeof fresh))
        tool_die("out of memory");
    kind_counts *counts = (kind_counts *)(void *)(kinds->data + at);
    belay__head head;
    counts->tuples[tuple->relation]++;
    counts->bytes += tuple->value.size;
    counts->parked += tuple->relation == BELAY__ENTITIES && belay__head_read(tuple->value, &head) &&
                      head.flags & BELAY__PARKED;
    return true;
}

void show_kinds(tool *self)
{
    belay__builder kinds = {0};
    for (int relation = 0; relation < BELAY__COMMANDS; relation++)
        tool_each(self, (belay__relation)relation, NULL, count_for_kind, &kinds);
    puts("KIND\tENTITIES\tPARKED\tROWS\tMAIL\tWAITS\tQUARANTINED\tBYTES");
    for (size_t at = 0; at < kinds.size; at += sizeof(kind_counts)) {
        const kind_counts *kind = (const kind_counts *)(void *)(kinds.data + at);
        const uint64_t *tuples = kind->tuples;
        print_text((const char *)kind->name);
        printf("\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64
               "\t%" PRIu64 "\n",
               tuples[BELAY__ENTITIES], kind->parked, tuples[BELAY__ROWS], tuples[BELAY__MAIL],
               tuples[BELAY__WAITS], tuples[BELAY__QUARANTINE], kind->bytes);
    }
    belay__builder_clear(&kinds, 0);
}

/* == Entities == */

static bool print_entity(void *only_parked, const belay__tuple *tuple)
{
    belay__head head = {0};
    bool is_sound = belay__head_read(tuple->value, &head);
    if (only_parked && !(head.flags & BELAY__PARKED))
        return true;
    print_name(tuple->name, '\t');
    printf("\t%" PRIu32 "\t%zu\t%s\t", head.version, head.state.size,
           !is_sound                     ? "damaged"
           : head.flags & BELAY__PARKED  ? "parked"
           : head.flags & BELAY__HOLDING ? "holding"
                                         : "ready");
    belay_failure failure;
    if (head.failures && belay__failure_read(&head.troubles, &failure))
        print_failure(&failure);
    else
        putchar('-');
    return putchar('\n') != EOF;
}

static void list_entities(tool *self, void *only_parked)
{
    selection selected;
    tool_select(self, &selected);
    puts("KIND\tKEY\tVERSION\tBYTES\tSTATUS\tFAILURE");
    tool_each(self, BELAY__ENTITIES, &selected, print_entity, only_parked);
}

void show_entities(tool *self)
{
    list_entities(self, NULL);
}

void show_parked(tool *self)
{
    list_entities(self, self);
}

/* == Messages == */

static const char *name_wait(const belay__tuple *tuple)
{
    switch ((belay__wait)(tuple->item.size ? tuple->item.data[0] : 0)) {
    case BELAY__WAIT_ARRIVAL:
        return "answer";
    case BELAY__WAIT_BACKOFF:
        return "backoff";
    case BELAY__WAIT_REQUEST:
        return "request";
    case BELAY__WAIT_STASH:
        return "stashed";
    case BELAY__WAIT_TIMER:
        return "timer";
    }
    return "unknown";
}

static bool print_waiting(void *user, const belay__tuple *tuple)
{
    (void)user;
    bool is_mail = tuple->relation == BELAY__MAIL;
    print_name(tuple->name, '\t');
    printf("\t%s\t", is_mail ? "message" : name_wait(tuple));
    belay__message message;
    belay__slice value = tuple->value;
    if (!is_mail && tuple->item.size == BELAY__WAIT_ITEM_BYTES) {
        bool is_request = tuple->item.data[0] == BELAY__WAIT_REQUEST && value.size >= 16;
        uint64_t tag =
            is_request ? belay__take_number(&value, 8) : belay__sortable_at(tuple->item.data + 1);
        print_time(is_request ? belay__take_number(&value, 8) : tuple->due_ms);
        printf("\t-\t-\ttag %" PRIu64, tag);
    } else if (belay__message_read(value, &message)) {
        fputs("-\t", stdout);
        print_message(&message);
    } else {
        fputs("-\t-\t-\tdamaged", stdout);
    }
    return putchar('\n') != EOF;
}

void show_waiting(tool *self)
{
    selection selected;
    tool_select(self, &selected);
    puts("KIND\tKEY\tWHAT\tDUE\tTYPE\tFROM\tDATA");
    tool_each(self, BELAY__MAIL, &selected, print_waiting, NULL);
    tool_each(self, BELAY__WAITS, &selected, print_waiting, NULL);
}

static bool print_casualty(void *user, const belay__tuple *tuple)
{
    (void)user;
    belay__casualty casualty;
    if (tuple->item.size != 8 || !belay__casualty_read(tuple->value, &casualty))
        casualty =
            (belay__casualty){.cause = {.kind = "store.damaged", .text = "it cannot be read"}};
    printf("%" PRIu64 "\t", tuple->item.size == 8 ? belay__sortable_at(tuple->item.data) : 0);
    print_name(tuple->name, '\t');
    putchar('\t');
    print_time(casualty.time_ms);
    printf("\t%" PRIu32 "\t", casualty.message.attempts);
    print_message(&casualty.message);
    putchar('\t');
    print_failure(&casualty.cause);
    return putchar('\n') != EOF;
}

void show_quarantine(tool *self)
{
    selection selected;
    tool_select(self, &selected);
    puts("NUMBER\tKIND\tKEY\tTIME\tATTEMPTS\tTYPE\tFROM\tDATA\tFAILURE");
    tool_each(self, BELAY__QUARANTINE, &selected, print_casualty, NULL);
}
