/* The "timestamp, level, text" layouts. */
#include "expect.h"

TEST(java_layouts_give_thread_and_logger)
{
    EXPECT("2024-03-09 14:05:07,000 WARN [IPC handler 3] org.app.Rpc: slow: 3 s",
           "<" T "|warn||||slow: 3 s|{\"thread\":\"IPC handler 3\",\"logger\":\"org.app.Rpc\"}>");
    EXPECT("2024-03-09 14:05:07.000 [main] INFO  Shop - up",
           "<" T "|info||||up|{\"thread\":\"main\",\"logger\":\"Shop\"}>");
    EXPECT("2024-03-09 14:05:07,000 - ERROR [Peer[id=1] x:Vote@7] - a.b: lost",
           "<" T "|error||||a.b: lost|{\"thread\":\"Peer[id=1] x:Vote@7\"}>");
    EXPECT("24/03/09 14:05:07 INFO Remoting: up", "<" T "|info||||up|{\"logger\":\"Remoting\"}>");
    EXPECT("2024-03-09T14:05:07.000Z  INFO 7 --- [   main] o.s.App      : up",
           "<" T "|info|||7|up|{\"thread\":\"main\",\"logger\":\"o.s.App\"}>");
    EXPECT("[2024-03-09T14:05:07,000][WARN ][o.e.Node   ] up",
           "<" T "|warn||||up|{\"thread\":\"o.e.Node\"}>");
    EXPECT("09-Mar-2024 14:05:07.000 SEVERE [main] down",
           "<" T "|error||||down|{\"thread\":\"main\"}>");
    EXPECT("INFO  [main] 2024-03-09 14:05:07,000 Store.java:42 - up",
           "<" T "|info||||up|{\"thread\":\"main\",\"caller\":\"Store.java:42\"}>");
    EXPECT("2024-03-09 14:05:07 INFO  Shop:42 - up", "<" T "|info||||up|{\"logger\":\"Shop:42\"}>");
    EXPECT("14:05:07.000 [main] DEBUG a.B - up",
           "<|debug||||up|{\"thread\":\"main\",\"logger\":\"a.B\"}>");
}

TEST(python_layouts_give_the_logger)
{
    EXPECT("2024-03-09 14:05:07,000 - shop - CRITICAL - a.b: down",
           "<" T "|fatal||||a.b: down|{\"logger\":\"shop\"}>");
    EXPECT("2024-03-09 14:05:07,000 shop.db WARNING slow",
           "<" T "|warn||||slow|{\"logger\":\"shop.db\"}>");
    EXPECT("2024-03-09 14:05:07,000 [ERROR] shop.db: down",
           "<" T "|error||||down|{\"logger\":\"shop.db\"}>");
    EXPECT("2024-03-09 14:05:07,000:shop:INFO:up", "<" T "|info||||up|{\"logger\":\"shop\"}>");
    EXPECT("2024-03-09 14:05:07,000 INFO:shop:up", "<" T "|info||||up|{\"logger\":\"shop\"}>");
    EXPECT("2024-03-09 14:05:07,000 INFO:up: 3 s", "<" T "|info||||up: 3 s|>");
    EXPECT("[2024-03-09 14:05:07] {job.py:9} INFO - up",
           "<" T "|info||||up|{\"caller\":\"job.py:9\"}>");
    EXPECT("WARNING:root:low: disk", "<|warn||||low: disk|{\"logger\":\"root\"}>");
    EXPECT("[2024-03-09 14:05:07 +0000] [7] [INFO] up", "<" T "|info|||7|up|>");
    EXPECT("2024-03-09 14:05:07.000 | INFO     | shop:run:12 - up",
           "<" T "|info||||up|{\"logger\":\"shop:run:12\"}>");
}

TEST(go_layouts_give_the_caller)
{
    EXPECT("2024/03/09 14:05:07 listening", "<" T "|||||listening|>");
    EXPECT("2024/03/09 14:05:07 main.go:12: up", "<" T "|||||up|{\"caller\":\"main.go:12\"}>");
    EXPECT("2024/03/09 14:05:07 INFO up port=80", "<" T "|info||||up port=80|>");
    EXPECT("2024-03-09T14:05:07.000Z\tinfo\tdb/pool.go:9\tup\t{\"n\":1}",
           "<" T "|info||||up\t{\"n\":1}|{\"caller\":\"db/pool.go:9\"}>");
    EXPECT("W0309 14:05:07.000000       7 sync.go:42] late",
           "<" T "|warn|||7|late|{\"caller\":\"sync.go:42\"}>");
}

TEST(words_of_the_sentence_stay_in_the_message)
{
    EXPECT("2024-03-09 14:05:07 Error reading a file", "<" T "|||||Error reading a file|>");
    EXPECT("2024/03/09 14:05:07 request error: reset", "<" T "|||||request error: reset|>");
    EXPECT("2024-03-09 14:05:07 ERROR failed: reset", "<" T "|error||||failed: reset|>");
    EXPECT("2024-03-09 14:05:07 INFO done - 5 items", "<" T "|info||||done - 5 items|>");
    EXPECT("2024-03-09 14:05:07 ERROR [Errno 2] gone", "<" T "|error||||[Errno 2] gone|>");
    EXPECT("2024-03-09 14:05:07 ERROR java.io.IOException: gone",
           "<" T "|error||||java.io.IOException: gone|>");
    EXPECT("2024-03-09 14:05:07 INFO 3 workers", "<" T "|info||||3 workers|>");
    EXPECT("2024-03-09 14:05:07 -10 degrees", "<" T "|||||-10 degrees|>");
    EXPECT("2024-03-09 14:05:07 Got ERROR twice", "<" T "|||||Got ERROR twice|>");
    EXPECT("2024-03-09 14:05:07 INFO http://a.org: up", "<" T "|info||||http://a.org: up|>");
    EXPECT_PLAIN("Error: no such file");
    EXPECT_PLAIN("12:30:45 lunch");
}

int run_layout_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(java_layouts_give_thread_and_logger),
        cmocka_unit_test(python_layouts_give_the_logger),
        cmocka_unit_test(go_layouts_give_the_caller),
        cmocka_unit_test(words_of_the_sentence_stay_in_the_message),
    };
    return cmocka_run_group_tests_name("layouts", tests, NULL, NULL);
}
