/* Ways to fill an array. */
#ifndef KBENCH_FILLS_H
#define KBENCH_FILLS_H

#include "dtype.h"
#include "random.h"

/* Goes before a loop to `count`. Below this count, waking threads costs more than it saves. */
#ifdef _OPENMP
#define KB_FOR_MANY _Pragma("omp parallel for if (count > 1 << 22)")
#else
#define KB_FOR_MANY
#endif

/* Uniform in (-scale, scale), never zero, with every mantissa bit random. */
static inline void kb_fill_uniform_f32(float *values, int64_t count, float scale, kb_random *random) {
    const uint64_t stream = kb_random_next(random);
    KB_FOR_MANY
    for (int64_t i = 0; i < count; i++) {
        values[i] = (float)(int64_t)(kb_random_at(stream, (uint64_t)i) | 1) / -(float)INT64_MIN * scale;
    }
}

/* Whole numbers, uniform from -limit to limit. */
static inline void kb_fill_whole_f32(float *values, int64_t count, int64_t limit, kb_random *random) {
    const uint64_t stream = kb_random_next(random), choices = 2 * (uint64_t)limit + 1;
    KB_FOR_MANY
    for (int64_t i = 0; i < count; i++) {
        uint64_t choice = ((kb_random_at(stream, (uint64_t)i) >> 32) * choices) >> 32;
        values[i] = (float)((int64_t)choice - limit);
    }
}

/* Uniform from -scale to scale, and rounded to the type. */
static inline void kb_fill_uniform(kb_dtype type, void *values, int64_t count, double scale,
                                   kb_random *random) {
    const uint64_t stream = kb_random_next(random);
    KB_FOR_MANY
    for (int64_t i = 0; i < count; i++) {
        kb_element_set(type, values, i,
                       (double)(int64_t)kb_random_at(stream, (uint64_t)i) / -(double)INT64_MIN * scale);
    }
}

/* As kb_fill_uniform_f32, but cut to bf16. */
static inline void kb_fill_uniform_bf16(uint16_t *values, int64_t count, float scale, kb_random *random) {
    const uint64_t stream = kb_random_next(random);
    KB_FOR_MANY
    for (int64_t i = 0; i < count; i++) {
        values[i] =
            kb_bf16_bits((float)(int64_t)(kb_random_at(stream, (uint64_t)i) | 1) / -(float)INT64_MIN * scale);
    }
}

/* kb_element_set, with short cuts for the types of a model's weights, which run to many millions. */
static inline void kb_element_set_whole(kb_dtype type, void *values, int64_t index, int64_t whole) {
    if (type == KB_S8 && whole >= INT8_MIN && whole <= INT8_MAX) {
        ((int8_t *)values)[index] = (int8_t)whole;
    } else if (type == KB_BF16 && whole >= -256 && whole <= 256) {
        ((uint16_t *)values)[index] = kb_bf16_bits((float)whole);
    } else if (type == KB_F32) {
        ((float *)values)[index] = (float)whole;
    } else {
        kb_element_set(type, values, index, (double)whole);
    }
}

/* Whole numbers, uniform from `least` to `most`, which are under 2^32 apart. */
static inline void kb_fill_whole(kb_dtype type, void *values, int64_t count, int64_t least, int64_t most,
                                 kb_random *random) {
    const uint64_t stream = kb_random_next(random), choices = (uint64_t)(most - least) + 1;
    KB_FOR_MANY
    for (int64_t i = 0; i < count; i++) {
        const uint64_t choice = ((kb_random_at(stream, (uint64_t)i) >> 32) * choices) >> 32;
        kb_element_set_whole(type, values, i, least + (int64_t)choice);
    }
}

#undef KB_FOR_MANY

#endif
