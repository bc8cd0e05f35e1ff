/* Snapshots and histories as text and as Graphviz. */
#include "inspect/rig.h"

#include "base/escape.h"

static char text[8192];

static FILE *open_text(void)
{
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    return out;
}

static const char *print_tree(rig *r, belay_err (*print)(const belay_tree *, FILE *))
{
    FILE *out = open_text();
    assert_ok(print(rig_tree(r, (belay_tree_options){.max_children = 1}), out));
    fclose(out);
    return text;
}

static const char *print_history(rig *r)
{
    FILE *out = open_text();
    assert_ok(belay_history_print(rig_history(r), out));
    fclose(out);
    return text;
}

static void the_tree_is_an_indented_table(void **state)
{
    rig *r = *state;
    rig_fail_times(r, rig_ladder(r, "café"), "db", 1);
    rig_spawn_many(r, RIG_TOP, 3);
    print_tree(r, belay_tree_print);
    assert_contains(text,
                    "ACTOR                            STATE       HEALTH    MAILBOX    HANDLED"
                    " FAILURES RESTARTS BUDGET  BACKOFF PLACEMENT\n/   ");
    assert_contains(text, "shared (3 more below it, at worst ok)\n  a   ");
    assert_contains(text, "\n        café                     running     recovered       0   ");
    assert_contains(text, "        1        1      0        - shared\n");
}

static void the_graph_has_an_edge_to_each_child_and_fold(void **state)
{
    rig *r = *state;
    belay_ref a = rig_spawn(r, RIG_TOP, "a", RIG_PLAIN), b = rig_spawn(r, a, "b", RIG_PLAIN);
    rig_spawn_many(r, a, 7);
    char edge[64];
    snprintf(edge, sizeof edge, "  a%llu -> a%llu;\n", (unsigned long long)a.id,
             (unsigned long long)b.id);
    assert_contains(print_tree(r, belay_tree_print_dot), edge);
    assert_contains(text, "label=\"b\\nrunning, ok\\n0 queued, 0 failures, 0 restarts\"];\n");
    assert_contains(text, "label=\"7 more\"];\n");
}

static void the_history_prints_each_incident_under_its_group(void **state)
{
    rig *r = *state;
    belay_ref leaf = rig_ladder(r, "leaf");
    rig_fail(r, leaf, "db.lost", 7, "first");
    rig_wait(r, 2000);
    rig_fail(r, leaf, "db.lost", 7, "second");
    rig_wait(r, 500);
    assert_string_equal(
        print_history(r),
        "2 x db.lost in /a/b/c/leaf at puppet.c:7, first 2.5 s ago, last 0.5 s ago\n"
        "  0.5 s ago: failed on message 3: db.lost: second (puppet.c:7)\n"
        "    -> /a/b/c: escalate (rule 1, for db; giving up, as the budget to restart is spent)\n"
        "    -> /a/b: escalate (no rule matches)\n"
        "    -> /a: restart (rule 1, for any kind)\n"
        "  2.5 s ago: failed on message 3: db.lost: first (puppet.c:7)\n"
        "    -> /a/b/c: restart (rule 1, for db)\n");
}

static void names_and_texts_stay_text(void **state)
{
    rig *r = *state;
    rig_fail(r, rig_spawn(r, RIG_TOP, RIG_NASTY, RIG_PLAIN), "k\n", 1, "a\r\nb");
    assert_contains(print_tree(r, belay_tree_print),
                    "\n  <img src=x onerror=alert(1)>\"\\&amp;\\x0a\\x1b\\xff running");
    assert_contains(print_tree(r, belay_tree_print_dot),
                    "\"<img src=x onerror=alert(1)>\\\"\\\\&amp;amp;\\\\x0a\\\\x1b\\\\xff\\n");
    assert_contains(print_history(r), "1 x k\\x0a in /<img");
    assert_contains(text, ": k\\n: a\\x0d\\nb (puppet.c:1)\n");
}

static void only_well_formed_utf8_passes(void **state)
{
    (void)state;
    FILE *out = open_text();
    belay__escape(out,
                  "é€\xf0\x9f\x98\x80 \xc2\x9b \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82",
                  BELAY__IN_LINE);
    fclose(out);
    assert_string_equal(text, "é€\xf0\x9f\x98\x80 \\xc2\\x9b \\xc0\\xaf \\xed\\xa0\\x80 "
                              "\\xf4\\x90\\x80\\x80 \\xe2\\x82");
}

static void a_stream_that_cannot_be_written_is_an_error(void **state)
{
    FILE *in = fmemopen(text, sizeof text, "r");
    assert_int_equal(belay_tree_print(rig_tree(*state, (belay_tree_options){0}), in),
                     BELAY_ESYSTEM);
    fclose(in);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(the_tree_is_an_indented_table),
        SEEDED(the_graph_has_an_edge_to_each_child_and_fold),
        SEEDED(the_history_prints_each_incident_under_its_group),
        SEEDED(names_and_texts_stay_text),
        cmocka_unit_test(only_well_formed_utf8_passes),
        SEEDED(a_stream_that_cannot_be_written_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
