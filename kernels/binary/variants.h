/* One family's variants. Its family.c includes this after it has defined FAMILY as its name. */
#ifndef KB_BINARY_VARIANTS_H
#define KB_BINARY_VARIANTS_H

#include <stdlib.h>

#include "plan.h"

#define VARIANT(isa_name, loops, cases)                                                             \
    {                                                                                               \
        .family = FAMILY, .name = (isa_name), .isa = (isa_name), .problem_size = sizeof(kb_binary), \
        .run = kb_binary_run, .supports = (cases), .prepare = kb_binary_prepare, .release = free,   \
        .context = (void *)&(loops)                                                                 \
    }

static const kb_variant variants[] = {
    VARIANT("scalar", kb_binary_isa_scalar, NULL),
#ifdef KB_HAVE_sse42
    VARIANT("sse42", kb_binary_isa_sse42, kb_binary_is_f32),
#endif
#ifdef KB_HAVE_avx
    VARIANT("avx", kb_binary_isa_avx, kb_binary_is_f32),
#endif
#ifdef KB_HAVE_avx2
    VARIANT("avx2", kb_binary_isa_avx2, NULL),
#endif
#ifdef KB_HAVE_avx512
    VARIANT("avx512", kb_binary_isa_avx512, NULL),
#endif
#ifdef KB_HAVE_neon
    VARIANT("neon", kb_binary_isa_neon, NULL),
#endif
#ifdef KB_HAVE_sve
    VARIANT("sve", kb_binary_isa_sve, NULL),
#endif
};

#endif
