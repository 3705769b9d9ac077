/* Workspace for kernels. */
#ifndef KB_WORKSPACE_H
#define KB_WORKSPACE_H

#include <stdint.h>

/* `count` times `each` bytes, aligned to a cache line and for `free`. NULL if there is no such memory. */
void *kb_allocate_workspace(int64_t count, int64_t each);

#endif
