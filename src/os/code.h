/* The program's code: what of it the fork server has, and the names of addresses in it. */
#ifndef BELAY_OS_CODE_H
#define BELAY_OS_CODE_H

#include "base/base.h"

/* Notes which libraries are loaded. Call it while there is one thread. False without memory. */
bool belay__code_remember(void);

/* The file that `address` is in, if that was loaded only after belay__code_remember(); or NULL. */
const char *belay__code_loaded_later(uintptr_t address);

/* Writes "function (file+0xoffset)" for an address in the remembered code, with as much of that as
 * is known. `is_return` says that it is the address after a call. */
void belay__code_describe(uintptr_t address, bool is_return, char *out, size_t room);

#endif
