/* The formats that have a definition, and naming a format or a pattern. */
#include "expect.h"

TEST(syslog_gives_host_app_pid_and_message)
{
    EXPECT("Mar  9 14:05:07 web1 sshd[42]: error: bad key ",
           "<" T "||web1|sshd|42|error: bad key |>");
    EXPECT("Mar 09 14:05:07 web1 su(pam_unix)[7]: opened", "<" T "||web1|su(pam_unix)|7|opened|>");
    EXPECT("Mar 9 14:05:07 web1 kernel: [ 1.5] up", "<" T "||web1|kernel||[ 1.5] up|>");
    EXPECT("Mar  9 14:05:07 fe80::1 cron[7]:", "<" T "||fe80::1|cron|7||>");
    EXPECT("Mar  9 14:05:07 mac Web Content[7]: up", "<" T "||mac|Web Content|7|up|>");
    EXPECT("Mar  9 14:05:07 old syslogd 1.5.0: restart.", "<" T "||old|syslogd 1.5.0||restart.|>");
}

TEST(syslog_may_lack_a_tag_or_a_host)
{
    EXPECT("Mar  9 14:05:07 web1 last message repeated 2 times",
           "<" T "||web1|||last message repeated 2 times|>");
    EXPECT("Mar  9 14:05:07 web1 disk is full: sda", "<" T "||web1|||disk is full: sda|>");
    EXPECT("<11>Mar  9 14:05:07 cron[7]: late",
           "<" T "|error||cron|7|late|{\"facility\":\"user\"}>");
}

TEST(an_iso_timestamp_is_syslog_only_before_a_host_and_a_tag)
{
    EXPECT("2024-03-09T15:05:07+01:00 web sudo: hello", "<" T "||web|sudo||hello|>");
    EXPECT("2024-03-09T14:05:07Z web cron[7]: hello", "<" T "||web|cron|7|hello|>");
    EXPECT("2024-03-09T14:05:07Z connection failed: reset",
           "<" T "|||||connection failed: reset|>");
    EXPECT("2024-03-09T14:05:07+00:00 INFO main: up", "<" T "|info||||main: up|>");
}

TEST(rfc5424_keeps_its_structured_data)
{
    EXPECT("<165>1 2024-03-09T14:05:07Z web1 shop 7 ID4 [a@1 x=\"q\\\"\\]\\d\" y=\"\"][b] "
           "\xEF\xBB\xBFhi",
           "<" T "|notice|web1|shop|7|hi|{\"facility\":\"local4\",\"msgid\":\"ID4\","
           "\"a@1\":{\"x\":\"q\\\"]\\\\d\",\"y\":\"\"},\"b\":{}}>");
    EXPECT("<2>1 - - - w3 - -", "<|fatal|||||{\"facility\":\"kern\",\"procid\":\"w3\"}>");
    EXPECT_PLAIN("<192>1 - - - - - - too high");
}

TEST(access_logs_give_the_request_and_its_parts)
{
    EXPECT("10.0.0.1 - ann [09/Mar/2024:07:05:07 -0700] \"GET /a?b=1 HTTP/1.1\" 200 512 "
           "\"http://r/\" \"curl \\\"8\\\"\" 0.003",
           "<" T
           "|||||GET /a?b=1 HTTP/1.1|{\"client\":\"10.0.0.1\",\"user\":\"ann\",\"method\":\"GET\","
           "\"path\":\"/a?b=1\",\"protocol\":\"HTTP/1.1\",\"status\":200,\"bytes\":512,"
           "\"referer\":\"http://r/\",\"user_agent\":\"curl "
           "\\\\\\\"8\\\\\\\"\",\"extra\":\"0.003\"}>");
    EXPECT("shop.example:443 ::1 - - [09/Mar/2024:14:05:07 +0000] \"\\x16\\x03\" 400 -",
           "<" T "||shop.example:443|||\\x16\\x03|{\"client\":\"::1\",\"status\":400}>");
    EXPECT("::1 - a b [09/Mar/2024:14:05:07 +0000] \"-\" 408 0 \"-\" \"-\" \"-\"",
           "<" T "|||||-|{\"client\":\"::1\",\"user\":\"a b\",\"status\":408,\"bytes\":0}>");
}

TEST(web_server_error_logs_give_level_pid_and_client)
{
    EXPECT("[Sat Mar 09 14:05:07 2024] [notice] resuming", "<" T "|notice||||resuming|>");
    EXPECT("[Sat Mar 09 14:05:07.000000 2024] [ssl:trace3] [pid 7:tid 8] [client ::1:80] AH01: no",
           "<" T "|trace|||7|[client ::1:80] AH01: "
           "no|{\"module\":\"ssl\",\"tid\":8,\"client\":\"::1:80\"}>");
    EXPECT("2024/03/09 14:05:07 [crit] 7#8: *9 failed, client: ::1, request: \"GET /a,b\"",
           "<" T "|fatal|||7|failed, client: ::1, request: \"GET /a,b\"|"
           "{\"tid\":8,\"connection\":9,\"client\":\"::1\",\"request\":\"GET /a,b\"}>");
}

TEST(json_fills_columns_from_the_usual_keys)
{
    EXPECT("{\"time\":\"2024-03-09T14:05:07Z\",\"level\":\"WARNING\",\"msg\":\"a\\n\\u00e9\","
           "\"host\":\"h\\t\",\"app\":\"x\",\"pid\":7}",
           "<" T "|warn|h\t|x|7|a\n\xC3\xA9|>");
    EXPECT(" { \"level\": 50, \"time\": 1709993107000, \"Message\": \"m\", \"service\": \"s\" } ",
           "<" T "|error||s||m|{\"service\":\"s\"}>");
    EXPECT("{\"a\":1}", "<|||||{\"a\":1}|{\"a\":1}>");
}

TEST(json_values_that_suit_no_column_stay_in_the_fields)
{
    EXPECT("{\"msg\":\"a\",\"message\":\"b\",\"time\":0.25,\"level\":\"loud\",\"pid\":-1,\"host\":{"
           "\"x\":[]}}",
           "<|||||a|{\"message\":\"b\",\"time\":0.25,\"level\":\"loud\",\"pid\":-1,\"host\":{\"x\":"
           "[]}}>");
}

TEST(json_numbers_keep_every_digit)
{
    EXPECT("{\"msg\":\"\",\"id\":123456789012345678901234567890,\"x\":[0.10,-1e-7,null,true]}",
           "<||||||{\"id\":123456789012345678901234567890,\"x\":[0.10,-1e-7,null,true]}>");
}

TEST(json_that_postgresql_would_refuse_is_made_safe)
{
    EXPECT("{\"msg\":\"a\\u0000b\",\"k\\u0000\":[\"\\ud800\",\"\\ud83d\\ude00\",NaN,1e999999,1]}",
           "<|||||a\xEF\xBF\xBD"
           "b|{\"k\xEF\xBF\xBD\":[\"\xEF\xBF\xBD\",\"\xF0\x9F\x98\x80\",\"NaN\",\"1e999999\",1]}>");
}

TEST(broken_json_is_plain_text)
{
    EXPECT_PLAIN("{\"msg\":\"cut");
    EXPECT_PLAIN("{\"msg\":\"a\"} and more");
    EXPECT_PLAIN("{\"a\":01}");
    EXPECT_PLAIN("{\"a\":-NaN}");
    EXPECT_PLAIN("{\"a\":[1,]}");
}

TEST(logfmt_is_told_from_a_sentence)
{
    EXPECT("ts=2024-03-09T14:05:07Z level=warn msg=\"a \\\"b\\\"\" n=3 empty= dry",
           "<" T "|warn||||a \"b\"|{\"n\":\"3\",\"empty\":\"\",\"dry\":true}>");
    EXPECT("a=1 b=2", "<|||||a=1 b=2|{\"a\":\"1\",\"b\":\"2\"}>");
    EXPECT_PLAIN("x=1 is too small");
    EXPECT_PLAIN("set a=1 b=2");
}

TEST(each_line_of_a_mixed_file_is_read_in_its_own_format)
{
    EXPECT("hello\nMar  9 14:05:07 h a: one\n{\"msg\":\"two\"}\nstray\nlevel=info msg=three",
           "<|||||hello|><" T "||h|a||one|><|||||two|><|||||stray|><|info||||three|>");
}

TEST(a_line_that_breaks_a_named_format_is_rejected_with_the_cause)
{
    EXPECT_AS("syslog", "Mar  9 14:05:07 h a: one\nFeb 30 14:05:07 h a: two",
              "<" T "||h|a||one|><Feb 30 14:05:07 h a: two!not syslog: it does not start with a "
              "valid timestamp>");
    EXPECT_AS(
        "json", "{\"a\":\n[1]\n{\"a\" 1}",
        "<{\"a\":!not json: it ends before its closing brace><[1]!not json: it is not an object>"
        "<{\"a\" 1}!not json: object property name separator ':' expected>");
    EXPECT_AS("logfmt", "a=\"b\nno pairs",
              "<a=\"b!not logfmt: a quote is not closed><no pairs!not logfmt: a key=value pair is "
              "expected>");
    EXPECT_AS("nginx", "::1 - - [09/Mar/2024:14:05:07 +0000] \"-\"",
              "<::1 - - [09/Mar/2024:14:05:07 +0000] \"-\"!not nginx: it has no quoted request>");
    EXPECT_AS("cri", "x",
              "<x!not cri: it lacks the time, the stream or the text of a container's line>");
    EXPECT_AS("plain", "{\"msg\":\"a\"}", "<|||||{\"msg\":\"a\"}|>");
}

TEST(an_empty_line_breaks_no_format)
{
    EXPECT_AS("json", "\n", "<||||||>");
}

TEST(a_pattern_fills_columns_and_fields_from_its_named_groups)
{
    EXPECT_WITH(
        "2024-03-09 14:05:07;E;7;ann;caf\xC3\xA9\n\tat a.B.c(B.java:1)\nnope",
        "<" T "|error|||7|caf\xC3\xA9\n\tat a.B.c(B.java:1)|{\"user\":\"ann\"}><nope!--pattern: no "
        "match>",
        .pattern =
            "^(?<time>[^;]+);(?<level>.);(?<pid>\\d+);(?<user>\\w+);(?<unset>!)?(?<message>.*)$");
}

TEST(a_line_that_matches_the_pattern_is_never_joined)
{
    EXPECT_WITH("12:a\n 13:b", "<|||||a|><|||||b|>", .pattern = "\\d+:(?<message>.*)");
}

TEST(a_pattern_that_backtracks_without_end_costs_one_line)
{
    EXPECT_WITH("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!\naa",
                "<aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!!--pattern: match limit "
                "exceeded><|||||aa|>",
                .pattern = "^(?<message>(a+)+)$");
}

TEST(a_wrong_option_is_refused_by_name)
{
    EXPECT_AS("xml", "", "--format: 'xml' is not one of " LOGS_FORMAT_NAMES);
    EXPECT_WITH("", "--pattern: missing closing parenthesis at offset 6", .pattern = "(?<a>x");
    EXPECT_WITH("", "--pattern: there is no named group, such as (?<message>.*)", .pattern = "(x)");
    EXPECT_WITH("", "--format and --pattern exclude each other", .format = "json", .pattern = "x");
}

TEST(every_listed_format_exists)
{
    char names[] = LOGS_FORMAT_NAMES;
    char *rest = names;
    for (char *name; (name = strtok_r(rest, ", ", &rest)) != NULL;)
        EXPECT_AS(name, "", "");
}

TEST(a_numeric_level_is_read_on_the_scale_that_the_other_keys_show)
{
    EXPECT("{\"level\":40,\"a\":1,\"msg\":\"m\"}", "<|warn||||m|{\"a\":1}>");
    EXPECT("{\"msg\":\"m\",\"lineno\":1,\"level\":40}", "<|error||||m|{\"lineno\":1}>");
    EXPECT("{\"channel\":\"c\",\"level\":250,\"a\":1,\"message\":\"m\"}",
           "<|notice||||m|{\"channel\":\"c\",\"a\":1}>");
    EXPECT("{\"reqId\":\"r\",\"level\":1,\"message\":\"m\"}", "<|info||||m|{\"reqId\":\"r\"}>");
    EXPECT("{\"short_message\":\"m\",\"level\":1}", "<|fatal||||m|>");
    EXPECT("{\"MESSAGE\":\"m\",\"PRIORITY\":\"4\"}", "<|warn||||m|>");
}

TEST(a_numeric_level_yields_to_a_name_and_is_not_guessed)
{
    EXPECT("{\"level\":40,\"levelname\":\"ERROR\",\"msg\":\"m\"}", "<|error||||m|{\"level\":40}>");
    EXPECT("{\"level\":40,\"message\":\"m\"}", "<|||||m|{\"level\":40}>?scale");
    EXPECT("level=1 msg=m", "<|||||m|{\"level\":\"1\"}>?scale");
}

TEST(a_repeated_key_keeps_every_value)
{
    EXPECT("<14>1 - - - - - [a ip=\"1\" x=\"\\\"\" ip=\"2\" ip=\"1\"][b][a y=\"3\"] m",
           "<|info||||m|{\"facility\":\"user\",\"a\":[{\"ip\":[\"1\",\"2\",\"1\"],\"x\":\"\\\"\"},{"
           "\"y\":\"3\"}],\"b\":{}}>");
    EXPECT("msg=m tag=a n=1 tag=b", "<|||||m|{\"tag\":[\"a\",\"b\"],\"n\":\"1\"}>");
}

TEST(json_escapes_give_their_characters)
{
    EXPECT("{\"msg\":\"\\ud876\\udc00\\uDBFF\\uDFFF\\u20ac\\u007f\\/\\b\\\\\"}",
           "<|||||\xF0\xAD\xA0\x80\xF4\x8F\xBF\xBF\xE2\x82\xAC\x7F/\b\\|>");
    EXPECT("{\"msg\":\"\\udc00\\ud800\\u0041\"}", "<|||||\xEF\xBF\xBD\xEF\xBF\xBD"
                                                  "A|>");
}

int run_format_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(syslog_gives_host_app_pid_and_message),
        cmocka_unit_test(syslog_may_lack_a_tag_or_a_host),
        cmocka_unit_test(an_iso_timestamp_is_syslog_only_before_a_host_and_a_tag),
        cmocka_unit_test(rfc5424_keeps_its_structured_data),
        cmocka_unit_test(access_logs_give_the_request_and_its_parts),
        cmocka_unit_test(web_server_error_logs_give_level_pid_and_client),
        cmocka_unit_test(json_fills_columns_from_the_usual_keys),
        cmocka_unit_test(json_values_that_suit_no_column_stay_in_the_fields),
        cmocka_unit_test(json_numbers_keep_every_digit),
        cmocka_unit_test(json_that_postgresql_would_refuse_is_made_safe),
        cmocka_unit_test(broken_json_is_plain_text),
        cmocka_unit_test(logfmt_is_told_from_a_sentence),
        cmocka_unit_test(each_line_of_a_mixed_file_is_read_in_its_own_format),
        cmocka_unit_test(a_line_that_breaks_a_named_format_is_rejected_with_the_cause),
        cmocka_unit_test(an_empty_line_breaks_no_format),
        cmocka_unit_test(a_pattern_fills_columns_and_fields_from_its_named_groups),
        cmocka_unit_test(a_line_that_matches_the_pattern_is_never_joined),
        cmocka_unit_test(a_pattern_that_backtracks_without_end_costs_one_line),
        cmocka_unit_test(a_wrong_option_is_refused_by_name),
        cmocka_unit_test(every_listed_format_exists),
        cmocka_unit_test(a_numeric_level_is_read_on_the_scale_that_the_other_keys_show),
        cmocka_unit_test(a_numeric_level_yields_to_a_name_and_is_not_guessed),
        cmocka_unit_test(a_repeated_key_keeps_every_value),
        cmocka_unit_test(json_escapes_give_their_characters),
    };
    return cmocka_run_group_tests_name("formats", tests, NULL, NULL);
}
