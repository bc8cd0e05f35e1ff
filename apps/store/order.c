/* The subcommands that leave commands for the store's owner. Each first finds all that it was asked
 * about, so a mistake in one argument changes nothing. */
#include "tool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

/* Commands, in the form of a commit. */
typedef struct orders {
    belay__verb verb;
    belay__builder tuples;
    size_t count;
    uint64_t nonce; /* sets them apart from the same commands of another run */

    uint64_t *numbers; /* of the wanted messages, or NULL for all; 0 once one is found */
    size_t number_count;
} orders;

static orders begin(belay__verb verb)
{
    orders list = {.verb = verb};
    if (getrandom(&list.nonce, sizeof list.nonce, 0) != sizeof list.nonce)
        tool_die("cannot get a random number: %s", strerror(errno));
    return list;
}

static void add(orders *list, belay__slice name, uint64_t number)
{
    unsigned char item[BELAY__COMMAND_ITEM_BYTES] = {(unsigned char)list->verb};
    belay__put_sortable(belay__put_sortable(item + 1, number), list->nonce);
    if (!belay__builder_reserve(&list->tuples, belay__tuple_size(name.size, sizeof item, 0)))
        tool_die("out of memory");
    belay__tuple_write(&list->tuples, &(belay__tuple){.relation = BELAY__COMMANDS,
                                                      .name = name,
                                                      .item = belay__slice_of(item, sizeof item)});
    list->count++;
}

static void submit(tool *self, orders *list, const char *what)
{
    if (list->count)
        tool_check(self, self->backend->ops->add_commands(self->backend,
                                                          belay__builder_slice(&list->tuples)));
    belay__builder_clear(&list->tuples, 0);
    printf("%zu %s\n", list->count, what);
}

static bool add_casualty(void *user, const belay__tuple *tuple)
{
    orders *list = user;
    uint64_t number = tuple->item.size == 8 ? belay__sortable_at(tuple->item.data) : 0;
    bool is_wanted = !list->numbers;
    for (size_t i = 0; list->numbers && i < list->number_count; i++) {
        if (list->numbers[i] == number) {
            list->numbers[i] = 0;
            is_wanted = true;
        }
    }
    if (is_wanted && number)
        add(list, tuple->name, number);
    return true;
}

static void order_casualties(tool *self, belay__verb verb, const char *what)
{
    static orders list;
    list = begin(verb);
    if (self->argument_count > 1 || strcmp(self->arguments[0], "all") != 0) {
        list.number_count = (size_t)self->argument_count;
        list.numbers = calloc(list.number_count, sizeof *list.numbers);
        if (!list.numbers)
            tool_die("out of memory");
    }
    for (size_t i = 0; list.numbers && i < list.number_count; i++) {
        char *end;
        list.numbers[i] = strtoull(self->arguments[i], &end, 10);
        if (*end || !list.numbers[i])
            tool_die("%s is not the number of a message, as `quarantine` prints it",
                     self->arguments[i]);
    }
    tool_each(self, BELAY__QUARANTINE, NULL, add_casualty, &list);
    for (size_t i = 0; list.numbers && i < list.number_count; i++)
        if (list.numbers[i])
            tool_die("there is no message %" PRIu64 " in quarantine", list.numbers[i]);
    free(list.numbers);
    submit(self, &list, what);
}

void order_resend(tool *self)
{
    order_casualties(self, BELAY__VERB_RESEND, "to be sent again");
}

void order_discard(tool *self)
{
    order_casualties(self, BELAY__VERB_DISCARD, "to be discarded");
}

static bool add_parked(void *list, const belay__tuple *tuple)
{
    belay__head head;
    if (belay__head_read(tuple->value, &head) && head.flags & BELAY__PARKED)
        add(list, tuple->name, 0);
    return true;
}

void order_release(tool *self)
{
    selection selected;
    tool_select(self, &selected);
    orders list = begin(BELAY__VERB_RELEASE);
    tool_each(self, BELAY__ENTITIES, &selected, add_parked, &list);
    if (!list.count)
        tool_die("no such entity is parked");
    submit(self, &list, "to be released");
}

void order_accept(tool *self)
{
    orders list = begin(BELAY__VERB_ACCEPT);
    add(&list, belay__slice_of("store", sizeof "store"), 0);
    submit(self, &list, "database to be accepted as it is");
}
