/* Looking at processes, and signalling them. */
#ifndef BELAY_OS_PROCESS_H
#define BELAY_OS_PROCESS_H

#include "base/base.h"

/* A descriptor that stands for the process, and is readable once it has ended; or -1. */
BELAY_API int belay__process_handle(int pid);

/* Ends the process at once. Both ignore a negative handle. */
BELAY_API void belay__process_kill(int handle);

/* Has a process under belay__faults_catch() report where it is, and end. */
void belay__process_interrupt(int handle);

/* A descriptor for belay__rss_read(), of this process if `pid` is 0; or -1 and errno. */
int belay__rss_open(int pid);

/* The process's resident memory, without mapped files and shared memory; 0 if it has ended. */
size_t belay__rss_read(int rss_fd);

/* A cheap count that changes whenever this process's resident memory has grown. It stays 0 where
 * the kernel does not keep it, as under gVisor. */
uint64_t belay__process_page_faults(void);

/* Whether the program has more than one thread. An emulator's own threads do not count. */
bool belay__process_has_threads(void);

/* Whether a debugger, or another tracer, is attached to this process. */
bool belay__process_is_traced(void);

/* A number that changes with this process's effective user or group. */
uint64_t belay__process_identity(void);

/* Closes each descriptor but `kept`, if the kernel can do that at once. Safe in a handler. */
bool belay__process_close_all_but(int kept);

/* Flushes the C library's streams and ends this process, without its exit handlers. */
_Noreturn void belay__process_end(int status);

#endif
