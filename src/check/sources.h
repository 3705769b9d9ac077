/* Which inputs feed an output element. The reference tells: they are those that change it. */
#ifndef KB_CHECK_SOURCES_H
#define KB_CHECK_SOURCES_H

#include "check/dataset.h"

/* "from a[0, 1] = nan, b[1, 0] = 0", allocated; or NULL if none is found in time. NaN and infinities come
 * first. */
char *kb_name_sources(const kb_dataset *data, int output, int64_t element);

#endif
