include(../support/suite.cmake)
belay_suite(log)
