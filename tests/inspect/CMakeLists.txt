belay_test(inspect-tree test_tree.c rig.c)
belay_test(inspect-history test_history.c rig.c)
belay_test(inspect-print test_print.c rig.c)
