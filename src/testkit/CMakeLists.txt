belay_library(testkit audit.c cast.c diff.c explore.c inject.c inspect.c kit.c placed.c probe.c
  text.c trace.c DESCRIPTION "Probes, fault injection and exploration for Belay's actors")
