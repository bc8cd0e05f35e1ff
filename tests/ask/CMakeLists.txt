belay_test(ask-child test_child.c)
