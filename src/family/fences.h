/* Arrays for a plugin's family. Each ends at a guard page, so that an overrun is caught where it happens and
 * can't damage the supervisor's heap. */
#ifndef KB_FAMILY_FENCES_H
#define KB_FAMILY_FENCES_H

#include <stddef.h>

/* NULL if there is no memory. */
void *kb_fenced_alloc(size_t count, size_t size);
/* Takes NULL too. */
void kb_fenced_free(void *array);

#endif
