/* The thin, very long cases that end each family's edge sweep, but for the quick one. */
#ifndef KB_VERY_LONG_H
#define KB_VERY_LONG_H

#include "kbench/family.h"

/* Each is one past any block of 2^n up to its size, and past what a 23-bit fraction or a GPU's 24-bit
 * multiplier holds. The second is also the first length that f32 rounds, and it rounds down. */
enum {
    KB_PAST_2_23 = (1 << 23) + 1,
    KB_PAST_2_24 = (1 << 24) + 1,
};

/* A sweep's case of this name gets just one call of each variant. */
#define KB_VERY_LONG_NAME "very-long"
/* Starts the fields of such a case. */
#define KB_VERY_LONG "name=" KB_VERY_LONG_NAME ","

/* The normal level can afford the longer only where no output is as long, and there not always. */
static inline int kb_costly_length(kb_level level) {
    return level == KB_LEVEL_LONG ? KB_PAST_2_24 : KB_PAST_2_23;
}

#endif
