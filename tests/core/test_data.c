/* The map, and option structs of other sizes. */
#include "base/layout.h"
#include "base/map.h"
#include "support/gauge.h"
#include "support/suite.h"

enum { NODES = 3000, KEYS = 1000, STRIDE = 4096 };

static void *refuse(void *user, void *block, size_t size)
{
    (void)user;
    (void)block;
    (void)size;
    return NULL;
}

static void check_against_a_list(const belay__allocator *allocator)
{
    static belay__map_node nodes[NODES];
    bool present[NODES] = {false};
    belay__map map = {0};
    uint64_t random = 1;
    uint32_t count = 0;
    for (int step = 0; step < 4 * NODES; step++) {
        size_t i = belay__random(&random) % NODES, expected = 0;
        nodes[i].key = i % KEYS * STRIDE;
        if (present[i])
            belay__map_remove(&map, &nodes[i]);
        else
            belay__map_add(&map, allocator, &nodes[i]);
        present[i] = !present[i];
        count = present[i] ? count + 1 : count - 1;

        for (size_t twin = i % KEYS; twin < NODES; twin += KEYS)
            expected += present[twin];
        const belay__map_node *node = belay__map_find(&map, nodes[i].key);
        for (; node; node = belay__map_find_next(node), expected--)
            assert_true(node->key == nodes[i].key && present[node - nodes]);
        assert_int_equal(expected, 0);
        assert_int_equal(map.count, count);
    }
    for (const belay__map_node *node = belay__map_clear(&map, allocator); node; node = node->next)
        count -= present[node - nodes];
    assert_int_equal(count + map.count, 0);
}

TEST(the_map_agrees_with_a_list)
{
    check_against_a_list(&(belay__allocator){.call = gauge_allocate});
    assert_true(gauge_peak_bytes() > 0);
    assert_int_equal(gauge_bytes(), 0);
}

TEST(the_map_works_without_memory)
{
    check_against_a_list(&(belay__allocator){.call = refuse});
}

TEST(the_hash_is_fnv_1a)
{
    assert_int_equal(belay__hash(0, "a", 1), UINT64_C(0xaf63dc4c8601ec8c));
}

TEST(a_shorter_struct_is_filled_with_zeroes_and_a_longer_one_must_end_in_them)
{
    char ours[4] = {9, 9, 9, 9};
    assert_ok(belay__layout_read(ours, 4, "ab", 2, "props"));
    assert_memory_equal(ours, "ab\0\0", 4);
    assert_ok(belay__layout_read(ours, 4, "abcd\0", 6, "props"));
    assert_error(belay__layout_read(ours, 4, "wxyz\0!", 6, "props"), BELAY_EINVAL);
    assert_memory_equal(ours, "abcd", 4);
}
