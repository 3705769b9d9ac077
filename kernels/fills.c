#include "fills.h"

#include <string.h>

/* Below this, waking threads costs more than it saves. */
enum {
    PARALLEL_ELEMENTS = 1 << 22
};

void kb_fill_uniform_f32(float *values, int64_t count, float scale, kb_random *random) {
    const uint64_t stream = kb_random_next(random);
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++) {
        values[i] = (float)(int64_t)(kb_random_at(stream, (uint64_t)i) | 1) * 0x1p-63F * scale;
    }
}

void kb_fill_whole_f32(float *values, int64_t count, int64_t limit, kb_random *random) {
    const uint64_t stream = kb_random_next(random), choices = 2 * (uint64_t)limit + 1;
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++) {
        uint64_t choice = ((kb_random_at(stream, (uint64_t)i) >> 32) * choices) >> 32;
        values[i] = (float)((int64_t)choice - limit);
    }
}

void kb_fill_uniform(kb_dtype type, void *values, int64_t count, double scale, kb_random *random) {
    const uint64_t stream = kb_random_next(random);
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++) {
        kb_element_set(type, values, i, (double)(int64_t)kb_random_at(stream, (uint64_t)i) * 0x1p-63 * scale);
    }
}

static uint16_t upper_half(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)(bits >> 16);
}

void kb_fill_uniform_bf16(uint16_t *values, int64_t count, float scale, kb_random *random) {
    const uint64_t stream = kb_random_next(random);
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++) {
        values[i] = upper_half((float)(int64_t)(kb_random_at(stream, (uint64_t)i) | 1) * 0x1p-63F * scale);
    }
}

/* kb_element_set, with short cuts for the types of a model's weights, which run to many millions. */
static void set_whole(kb_dtype type, void *values, int64_t index, int64_t whole) {
    if (type == KB_S8 && whole >= INT8_MIN && whole <= INT8_MAX) {
        ((int8_t *)values)[index] = (int8_t)whole;
    } else if (type == KB_BF16 && whole >= -256 && whole <= 256) {
        ((uint16_t *)values)[index] = upper_half((float)whole);
    } else if (type == KB_F32) {
        ((float *)values)[index] = (float)whole;
    } else {
        kb_element_set(type, values, index, (double)whole);
    }
}

void kb_fill_whole(kb_dtype type, void *values, int64_t count, int64_t least, int64_t most,
                   kb_random *random) {
    const uint64_t stream = kb_random_next(random), choices = (uint64_t)(most - least) + 1;
#pragma omp parallel for if (count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++) {
        const uint64_t choice = ((kb_random_at(stream, (uint64_t)i) >> 32) * choices) >> 32;
        set_whole(type, values, i, least + (int64_t)choice);
    }
}
