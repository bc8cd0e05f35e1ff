/* Runs the parser's tests. */
#include "expect.h"

void expect_printed(char *printed, const char *rows, const char *file, int line)
{
    bool same = strcmp(printed, rows) == 0;
    if (!same)
        print_error("expected %s\n but got %s\n", rows, printed);
    free(printed);
    if (!same)
        _fail(file, line);
}

int main(void)
{
    int failed = run_format_tests();
    failed += run_layout_tests();
    failed += run_order_tests();
    failed += run_program_tests();
    failed += run_record_tests();
    failed += run_text_tests();
    failed += run_time_tests();
    return failed > 0;
}
