/* The parts below the engine: sets of items, the hash that decides shards, the backends' reads, and
 * stored bytes that are damaged. */
#include "rig.h"

#include "store/backend.h"
#include "store/format.h"

#include <stdlib.h>

enum { NAMES = 3, KEYS = 40 };

TEST(a_name_keeps_its_shard)
{
    /* Python hashes bytes with SipHash-1-3, and with PYTHONHASHSEED=0 its key is zero too. */
    assert_true(belay__name_hash(belay__slice_of("account\00017", 10)) ==
                UINT64_C(0x4b6f84a07beab66));
}

TEST(items_stay_in_order_through_any_changes)
{
    belay__items items = {0};
    bool is_there[KEYS] = {false};
    for (uint64_t random = 1, step = 0; step < 5000; step++) {
        unsigned char key = (unsigned char)(belay__random(&random) % KEYS);
        belay__tuple tuple = {.item = {&key, 1}};
        is_there[key] = belay__random(&random) % 3;
        if (is_there[key])
            assert_true(belay__items_put(&items, &tuple));
        else
            free(belay__items_swap(&items, tuple.item, NULL));
        size_t index = 0;
        for (size_t each = 0; each < KEYS; each++)
            if (is_there[each])
                assert_int_equal(belay__item_key(belay__items_at(&items, index++)).data[0], each);
        assert_int_equal(items.count, index);
    }
    belay__items_clear(&items);
}

static bool write_down(void *seen, const belay__tuple *tuple)
{
    assert_true(belay__builder_reserve(seen, 64));
    belay__tuple_write(seen, tuple);
    return true;
}

static void read_everything(belay__backend *backend, belay__builder *seen)
{
    for (int relation = BELAY__ROWS; relation <= BELAY__RECEIPTS; relation++) {
        assert_int_equal(backend->ops->each(backend, (belay__relation)relation, write_down, seen),
                         0);
        for (int i = 0; i < NAMES; i++) {
            unsigned char name[] = {'k', 0, (unsigned char)i}, from = KEYS / 2;
            belay__read read = {(belay__relation)relation, {name, 3}, {&from, 1}, seen};
            assert_int_equal(backend->ops->read(backend, &read, 1, write_down), 0);
        }
    }
}

static void add_random_tuple(belay__builder *tuples, uint64_t *random)
{
    uint64_t chance = belay__random(random);
    unsigned char name[] = {'k', 0, (unsigned char)(chance % NAMES)};
    unsigned char item = (unsigned char)((chance >> 8) % KEYS);
    belay__tuple tuple = {.relation = (belay__relation)(BELAY__ROWS + (chance >> 16) % 4),
                          .is_deleted = (chance >> 24) % 3 == 0,
                          .name = {name, sizeof name},
                          .item = {&item, 1}};
    if (!tuple.is_deleted)
        tuple.value = belay__slice_of(&chance, (chance >> 32) % 8);
    write_down(tuples, &tuple);
}

TEST(sqlite_reads_the_same_as_memory_whenever_it_folds)
{
    belay__backend *both[] = {belay__backend_memory(),
                              belay__backend_sqlite(&(belay__backend_options){
                                  .address = fresh_database(), .is_owner = true})};
    belay__fence fence;
    for (size_t i = 0; i < 2; i++)
        assert_false(both[i]->ops->connect(both[i]) || both[i]->ops->claim(both[i], 7, &fence));
    belay__builder tuples = {0}, seen[2] = {{0}};
    for (uint64_t random = 1, sequence = 1; sequence <= 200; sequence++) {
        tuples.size = 0;
        for (int count = 0; count < 20; count++)
            add_random_tuple(&tuples, &random);
        belay__commit commit = {7, 1, sequence, .tuples = belay__builder_slice(&tuples)};
        for (size_t i = 0; i < 2; i++) {
            belay__ruling first, second;
            assert_false(both[i]->ops->commit(both[i], &commit, &first) ||
                         both[i]->ops->commit(both[i], &commit, &second));
            assert_true(first == BELAY__IN_ORDER && second == BELAY__DUPLICATE);
            for (int idle = 0; idle < 2 && sequence % 7 == 0; idle++)
                assert_false(both[i]->ops->maintain(both[i], &commit, true));
            seen[i].size = 0;
            read_everything(both[i], &seen[i]);
        }
        assert_true(
            belay__slice_equal(belay__builder_slice(&seen[0]), belay__builder_slice(&seen[1])));
    }
    for (size_t i = 0; i < 2; i++) {
        both[i]->ops->free(both[i]);
        belay__builder_clear(&seen[i], 0);
    }
    belay__builder_clear(&tuples, 0);
}

static void assert_within(belay__slice part, belay__slice whole)
{
    assert_true(!part.size ||
                (part.data >= whole.data && part.data + part.size <= whole.data + whole.size));
}

TEST(no_reader_leaves_the_bytes_that_it_is_given)
{
    for (uint64_t random = 1, round = 0; round < 20000; round++) {
        size_t size = belay__random(&random) % 80;
        unsigned char *bytes = calloc(1, size + 1);
        for (int i = 0; i < 6; i++)
            bytes[belay__random(&random) % (size + 1)] =
                (unsigned char)(belay__random(&random) % 9);
        belay__slice whole = {bytes, size}, rest = whole;
        belay__message message;
        belay__head head;
        belay__tuple tuple;
        if (belay__message_read(whole, &message))
            assert_int_equal(belay__message_size(&message), size);
        if (belay__head_read(whole, &head))
            assert_int_equal(belay__head_size(&head), size);
        if (belay__tuple_read(&rest, &tuple))
            assert_within(tuple.value, whole);
        assert_within(belay__target_read(whole).name, whole);
        free(bytes);
    }
}
