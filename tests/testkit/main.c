#include "rig.h"

int main(void)
{
    int failed = probe_tests();
    failed += injection_tests();
    failed += placement_tests();
    failed += inspection_tests();
    failed += audit_tests() + descriptor_tests() + slowness_tests();
    failed += exploration_tests();
    return failed != 0;
}
