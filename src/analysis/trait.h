/* What a variant's failing cases have in common, from the results' params alone. */
#ifndef KB_ANALYSIS_TRAIT_H
#define KB_ANALYSIS_TRAIT_H

#include "base/groups.h"

/* The members of both are results of one family and variant; `passed` may be NULL. Returns "only when k is
 * odd ...", allocated, or NULL unless that sets the failures apart far better than chance would. */
char *kb_common_traits(const kb_group *failed, const kb_group *passed);

#endif
