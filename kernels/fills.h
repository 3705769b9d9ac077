/* Ways to fill an array that several families share. */
#ifndef KB_FILLS_H
#define KB_FILLS_H

#include "dtype.h"
#include "random.h"

/* Uniform in (-scale, scale), never zero, with every mantissa bit random. */
void kb_fill_uniform_f32(float *values, int64_t count, float scale, kb_random *random);

/* The same, cut to bf16. */
void kb_fill_uniform_bf16(uint16_t *values, int64_t count, float scale, kb_random *random);

/* Whole numbers, uniform from -limit to limit. */
void kb_fill_whole_f32(float *values, int64_t count, int64_t limit, kb_random *random);

/* Uniform from -scale to scale, and rounded to the type. */
void kb_fill_uniform(kb_dtype type, void *values, int64_t count, double scale, kb_random *random);

/* Whole numbers, uniform from `least` to `most`, which are under 2^32 apart. */
void kb_fill_whole(kb_dtype type, void *values, int64_t count, int64_t least, int64_t most,
                   kb_random *random);

#endif
