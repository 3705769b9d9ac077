/* Just enough of x86's encoding to tell the causes of a general protection fault apart: it has no address. */
#ifndef KB_WORKER_OPCODE_H
#define KB_WORKER_OPCODE_H

#include <stdbool.h>

bool kb_x86_returns(const unsigned char *code);
/* False only for an instruction that is known to take any address. */
bool kb_x86_may_need_alignment(const unsigned char *code);

#endif
