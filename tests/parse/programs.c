/* The logs of particular programs, and structured messages inside syslog. */
#include "expect.h"

/* The line gives the same row whether its format is recognised or named. */
#define EXPECT_IN(name, line, row)                                                                 \
    do {                                                                                           \
        EXPECT(line, row);                                                                         \
        EXPECT_AS(name, line, row);                                                                \
    } while (0)

#define MS "2024-03-09T14:05:07.123000Z"
#define PG "2024-03-09 14:05:07 UTC"
#define SYSLOG "Mar  9 14:05:07 web1 shop[7]: "

TEST(postgresql_is_read_with_the_usual_prefixes)
{
    EXPECT_IN("postgresql", PG " [7] LOG:  ready", "<" T "|info|||7|ready|>");
    EXPECT_IN("postgresql", "2024-03-09 11:05:07.123 -03 [7] app@shop ERROR:  no\n\tmore",
              "<" MS "|error|||7|no\n\tmore|{\"database\":\"shop\",\"user\":\"app\"}>");
    EXPECT_IN("postgresql", PG " [7-1] STATEMENT:  SELECT 'ERROR:  x'",
              "<" T "||||7|SELECT 'ERROR:  x'|{\"part\":\"STATEMENT\"}>");
    EXPECT_IN("postgresql", PG " [7]: [3-1] user=a,db=b FATAL:  no",
              "<" T "|fatal|||7|no|{\"prefix\":\"[3-1] user=a,db=b\"}>");
    EXPECT_IN("postgresql", PG ":10.0.0.1(5):a@b:[7]:WARNING:  slow",
              "<" T
              "|warn|||7|slow|{\"client\":\"10.0.0.1(5)\",\"database\":\"b\",\"user\":\"a\"}>");
    EXPECT_IN("postgresql", "2024-03-10 00:05:07 +10 LOG:  ready", "<" T "|info||||ready|>");
    EXPECT_IN("postgresql", "< " PG " > PANIC:  full", "<" T "|fatal||||full|>");
    EXPECT("{\"timestamp\":\"" PG "\",\"error_severity\":\"LOG\",\"message\":\"m\"}",
           "<" T "|info||||m|>");
    EXPECT(PG " INFO it said ERROR:  no", "<" T "|info||||it said ERROR:  no|>");
}

TEST(mysql_has_a_thread_and_no_pid)
{
    EXPECT_IN("mysql", "240309 14:05:07 [Warning] old", "<" T "|warn||||old|>");
    EXPECT_IN("mysql", "2024-03-09T14:05:07.000000Z 0 [System] [MY-010116] [Server] up",
              "<" T
              "|info||||up|{\"code\":\"MY-010116\",\"subsystem\":\"Server\",\"thread\":\"0\"}>");
    EXPECT_IN("mysql", "2024-03-09 14:05:07 140234567890 [ERROR] InnoDB: no",
              "<" T "|error||||InnoDB: no|{\"thread\":\"140234567890\"}>");
    EXPECT_IN("mysql", "2024-03-09  4:05:07 3 [Note] up",
              "<2024-03-09T04:05:07.000000Z|info||||up|{\"thread\":\"3\"}>");
}

TEST(redis_has_a_mark_for_its_level)
{
    EXPECT_IN("redis", "7:M 09 Mar 2024 14:05:07.123 * Ready",
              "<" MS "|notice|||7|Ready|{\"role\":\"M\"}>");
    EXPECT_IN("redis", "7:S 09 Mar 14:05:07.123 # Lost", "<" MS "|warn|||7|Lost|{\"role\":\"S\"}>");
    EXPECT_IN("redis", "[7] 09 Mar 14:05:07.123 . Idle", "<" MS "|debug|||7|Idle|>");
}

TEST(mongodb_is_read_as_json_and_as_text)
{
    EXPECT_IN("mongodb",
              "{\"t\":{\"$date\":\"2024-03-09T15:05:07.123+01:00\"},\"s\":\"D2\",  "
              "\"c\":\"NETWORK\",\"msg\":\"m\"}",
              "<" MS "|debug||||m|{\"c\":\"NETWORK\"}>");
    EXPECT_IN("mongodb", "2024-03-09T14:05:07.123+0000 W  STORAGE  [conn7] slow: 3 s",
              "<" MS "|warn||||slow: 3 s|{\"c\":\"STORAGE\",\"ctx\":\"conn7\"}>");
    EXPECT("{\"s\":\"E\",\"msg\":\"east\"}", "<|||||east|{\"s\":\"E\"}>");
}

TEST(auditd_gives_its_pairs_and_does_not_take_the_peer_for_the_host)
{
    EXPECT_IN("auditd",
              "node=web1 type=USER_AUTH msg=audit(1709993107.123:42): pid=7 msg='acct=\"a b\" "
              "hostname=peer res=failed'\x1dUID=\"root\"",
              "<" MS "||web1||7|pid=7 msg='acct=\"a b\" hostname=peer "
              "res=failed'\x1dUID=\"root\"|{\"serial\":\"42\",\"type\":\"USER_AUTH\",\"acct\":\"a "
              "b\",\"hostname\":\"peer\",\"res\":\"failed\",\"UID\":\"root\"}>");
    EXPECT_IN("auditd", "type=AVC msg=audit(1709993107.123:42): avc:  denied  { read } for  pid=7",
              "<" MS
              "||||7|avc:  denied  { read } for  pid=7|{\"serial\":\"42\",\"type\":\"AVC\"}>");
}

TEST(monolog_keeps_its_trace)
{
    EXPECT_IN("monolog", "[2024-03-09T15:05:07.123000+01:00] app.NOTICE: hi [] []",
              "<" MS "|notice||||hi [] []|{\"channel\":\"app\"}>");
    EXPECT_IN("monolog", "[2024-03-09 14:05:07] local.ERROR: no\n[stacktrace]\n#0 {main}\n\"} ",
              "<" T "|error||||no\n[stacktrace]\n#0 {main}\n\"} |{\"channel\":\"local\"}>");
}

TEST(ruby_celery_and_nlog_give_time_and_level)
{
    EXPECT_IN("ruby", "W, [2024-03-09T14:05:07.123000 #7]  WARN -- shop: a: b",
              "<" MS "|warn||shop|7|a: b|>");
    EXPECT_IN("ruby", "A, [2024-03-09T14:05:07.123000#7]   ANY -- : a",
              "<" MS "||||7|a|{\"level\":\"ANY\"}>");
    EXPECT_IN("celery", "[2024-03-09 14:05:07,123: WARNING/ForkPoolWorker-8] slow",
              "<" MS "|warn||||slow|{\"process\":\"ForkPoolWorker-8\"}>");
    EXPECT_IN("nlog", "2024-03-09 14:05:07.1230|Fatal|Shop.Cart|a|b",
              "<" MS "|fatal||||a|b|{\"logger\":\"Shop.Cart\"}>");
    EXPECT_IN("nlog", "2024-03-09 14:05:07.1230|14|INFO|Shop|up",
              "<" MS "|info||||up|{\"event\":\"14\",\"logger\":\"Shop\"}>");
}

TEST(logcat_is_read_in_its_usual_forms)
{
    EXPECT_IN("logcat", "03-09 14:05:07.123     7     8 V Cart    : a: b",
              "<" MS "|trace|||7|a: b|{\"tag\":\"Cart\",\"tid\":\"8\"}>");
    EXPECT_IN("logcat", "2024-03-09 14:05:07.123  1000     7     8 E Cart: a",
              "<" MS "|error|||7|a|{\"tag\":\"Cart\",\"tid\":\"8\",\"uid\":\"1000\"}>");
    EXPECT_IN("logcat", "03-09 14:05:07.123 W/Cart    (    7): a",
              "<" MS "|warn|||7|a|{\"tag\":\"Cart\"}>");
    EXPECT_IN("logcat", "A/libc(7): a", "<|fatal|||7|a|{\"tag\":\"libc\"}>");
}

TEST(the_two_lines_of_java_util_logging_are_one_record)
{
    EXPECT_IN("jul",
              "Mar 09, 2024 2:05:07 PM a.Cart pay\r\nSEVERE: no\r\na.BadException\r\n\tat "
              "a.B.c(B.java:1)\n"
              "Mar 9, 2024 2:05:07\xE2\x80\xAFPM shop\nCONFIG: up",
              "<" T "|error||||no\na.BadException\n\tat "
              "a.B.c(B.java:1)|{\"logger\":\"a.Cart\",\"method\":\"pay\"}>"
              "<" T "|info||||up|{\"logger\":\"shop\"}>");
}

TEST(a_named_program_rejects_the_lines_of_another)
{
    EXPECT_AS("redis", PG " [7] LOG:  x",
              "<" PG " [7] LOG:  x!not redis: it lacks that format's header>");
}

TEST(json_and_logfmt_inside_syslog_give_level_text_and_fields)
{
    EXPECT(SYSLOG "level=error msg=\"it failed\" host=db n=1",
           "<" T "|error|web1|shop|7|it failed|{\"host\":\"db\",\"n\":\"1\"}>");
    EXPECT(SYSLOG "@cee: {\"level\":40,\"msg\":\"m\",\"n\":1}",
           "<" T "|warn|web1|shop|7|m|{\"n\":1}>");
    EXPECT("<14>1 2024-03-09T14:05:07Z h - - - - {\"level\":\"debug\",\"app\":\"a\"}",
           "<" T "|debug|h|a||{\"level\":\"debug\",\"app\":\"a\"}|{\"facility\":\"user\"}>");
}

TEST(other_messages_inside_syslog_stay_as_they_are)
{
    EXPECT(SYSLOG "IN=eth0 OUT= pid=9", "<" T "||web1|shop|7|IN=eth0 OUT= pid=9|>");
    EXPECT(SYSLOG "type=X msg=audit(1.2:3): a=b",
           "<" T "||web1|shop|7|type=X msg=audit(1.2:3): a=b|>");
    EXPECT(SYSLOG "level=5 reached", "<" T "||web1|shop|7|level=5 reached|>");
    EXPECT(SYSLOG "{\"level\":\"error\",\"cut", "<" T "||web1|shop|7|{\"level\":\"error\",\"cut|>");
}

int run_program_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(postgresql_is_read_with_the_usual_prefixes),
        cmocka_unit_test(mysql_has_a_thread_and_no_pid),
        cmocka_unit_test(redis_has_a_mark_for_its_level),
        cmocka_unit_test(mongodb_is_read_as_json_and_as_text),
        cmocka_unit_test(auditd_gives_its_pairs_and_does_not_take_the_peer_for_the_host),
        cmocka_unit_test(monolog_keeps_its_trace),
        cmocka_unit_test(ruby_celery_and_nlog_give_time_and_level),
        cmocka_unit_test(logcat_is_read_in_its_usual_forms),
        cmocka_unit_test(the_two_lines_of_java_util_logging_are_one_record),
        cmocka_unit_test(a_named_program_rejects_the_lines_of_another),
        cmocka_unit_test(json_and_logfmt_inside_syslog_give_level_text_and_fields),
        cmocka_unit_test(other_messages_inside_syslog_stay_as_they_are),
    };
    return cmocka_run_group_tests_name("programs", tests, NULL, NULL);
}
