/* What a case is held to: the kinds of arithmetic that have a measured peak, and what `roofs` in
 * kb_device_api takes. docs/timing.md has the method. */
#ifndef KBENCH_ROOFS_H
#define KBENCH_ROOFS_H

#include "../kbench.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each kind's peak is that of the fastest instructions that could do it, even those of a wider type. */
typedef enum kb_arithmetic {
    /* By the first tensor's type. Complex types count as their parts, and integers as INT7_S16,
     * which has the highest peak. */
    KB_ARITHMETIC_DEFAULT,
    /* Multiply-adds, each two operations. */
    KB_ARITHMETIC_F32,
    KB_ARITHMETIC_F64,
    KB_ARITHMETIC_F16,      /* summed in f32 */
    KB_ARITHMETIC_BF16,     /* likewise */
    KB_ARITHMETIC_INT8,     /* summed in s32 */
    KB_ARITHMETIC_INT7,     /* the same, where a pair of products fits 16 bits */
    KB_ARITHMETIC_INT7_S16, /* the same, summed in s16 */
    /* One operation on each element of that many bits, as in a comparison or a maximum. */
    KB_ARITHMETIC_COMPARE8,
    KB_ARITHMETIC_COMPARE16,
    KB_ARITHMETIC_COMPARE32,
    KB_ARITHMETIC_COMPARE64,
} kb_arithmetic;

/* The two structs below only grow at the end. kbench passes each at the start of this many bytes, of which
 * the rest are zero, so a plugin from a later release may use all the members that it knows. */
#define KB_ROOFS_ROOM 256

/* The least that one call of a case asks of the hardware. */
typedef struct kb_demand {
    double read, written; /* bytes; what is updated in place counts as written only */
    /* Above 0, the reads fall at random among this many bytes, so a cache of any size serves some of them. */
    double gathered_from;
    kb_arithmetic arithmetic; /* never KB_ARITHMETIC_DEFAULT; for an unknown one, return KB_UNSUPPORTED */
    bool cold;                /* none of it is in a cache */
    uint8_t reserved[3];
} kb_demand;

typedef struct kb_roofs {
    double gflops; /* operations of the demand's kind per nanosecond */
    double gbps;   /* bytes read and written per nanosecond */
} kb_roofs;

#ifdef __cplusplus
}
#endif

#endif
