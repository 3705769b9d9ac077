/* Quads of words, which hold the bits of floats or integers: how they are read, multiplied and added. */

typedef uint4 quad;

/* The pointers that every kernel of gemm and conv2d takes. Any that it won't use may be null. */
typedef struct product_tensors {
    GLOBAL const uint8_t *a, *b;
    GLOBAL uint8_t *out;
    GLOBAL const float *bias, *scale;
    GLOBAL quad *slices;
} product_tensors;

#define PRODUCT_PARAMETERS                                                                                   \
    GLOBAL const uint8_t *RESTRICT a, GLOBAL const uint8_t *RESTRICT b, GLOBAL uint8_t *RESTRICT out,        \
        GLOBAL const float *RESTRICT bias, GLOBAL const float *RESTRICT scale, GLOBAL quad *RESTRICT slices, \
        const product_arguments args

INLINE quad zero_quad(void) {
    return make_uint4(0, 0, 0, 0);
}

INLINE uint32_t load_unit(GLOBAL const uint8_t *tensor, uint32_t at, uint32_t bytes) {
    if (bytes == 4) {
        return ((GLOBAL const uint32_t *)tensor)[at];
    }
    return bytes == 2 ? ((GLOBAL const uint16_t *)tensor)[at] : tensor[at];
}

INLINE quad load_units(GLOBAL const uint8_t *tensor, quad at, int32_t count, uint32_t bytes) {
    return make_uint4(
        count > 0 ? load_unit(tensor, at.x, bytes) : 0, count > 1 ? load_unit(tensor, at.y, bytes) : 0,
        count > 2 ? load_unit(tensor, at.z, bytes) : 0, count > 3 ? load_unit(tensor, at.w, bytes) : 0);
}

/* The first `count` units, which may be any number, and then zeros. It branches once, not for each unit. */
INLINE quad gather_quad(GLOBAL const uint8_t *tensor, quad at, int32_t count, uint32_t bytes) {
    if (bytes == 4) {
        return load_units(tensor, at, count, 4);
    }
    return bytes == 2 ? load_units(tensor, at, count, 2) : load_units(tensor, at, count, 1);
}

/* As gather_quad, for units `step` apart. If `wide`, a whole quad is one aligned load, and narrow units,
 * which then never come as part of a quad, stay packed. Nothing here waits for the load: widen_quad does,
 * later. */
INLINE quad fetch_quad(GLOBAL const uint8_t *tensor, uint32_t at, uint32_t step, int32_t count,
                       uint32_t bytes, bool wide) {
    if (!wide || count < 4) {
        return gather_quad(tensor, make_uint4(at, at + step, at + 2 * step, at + 3 * step), count, bytes);
    }
    if (bytes == 4) {
        return *(GLOBAL const quad *)((GLOBAL const uint32_t *)tensor + at);
    }
    if (bytes == 2) {
        const uint2 halves = *(GLOBAL const uint2 *)((GLOBAL const uint16_t *)tensor + at);
        return make_uint4(halves.x, halves.y, 0, 0);
    }
    return make_uint4(*(GLOBAL const uint32_t *)(tensor + at), 0, 0, 0);
}

INLINE uint32_t widen_half(uint32_t word) {
    return bits_of_float(float_of_half((uint16_t)word));
}

/* An f16 becomes an f32. A single int8 gets three zero bytes beside it, which add nothing to a sum. */
INLINE quad widen_quad(quad units, uint32_t bytes, bool packed) {
    if (bytes == 2) {
        const quad halves = packed ? make_uint4(units.x, units.x >> 16, units.y, units.y >> 16) : units;
        return make_uint4(widen_half(halves.x), widen_half(halves.y), widen_half(halves.z),
                          widen_half(halves.w));
    }
    if (bytes == 1 && packed) {
        return make_uint4(units.x & 0xff, units.x >> 8 & 0xff, units.x >> 16 & 0xff, units.x >> 24);
    }
    return units;
}

INLINE uint32_t add_product(uint32_t a, uint32_t b, uint32_t sum, uint32_t kind) {
    if (kind == PRODUCT_CONV_INT8) {
        return add_byte_products(a, b, sum);
    }
    return bits_of_float(float_of_bits(a) * float_of_bits(b) + float_of_bits(sum));
}

INLINE quad add_products(quad a, quad b, quad sums, uint32_t kind) {
    return make_uint4(add_product(a.x, b.x, sums.x, kind), add_product(a.y, b.y, sums.y, kind),
                      add_product(a.z, b.z, sums.z, kind), add_product(a.w, b.w, sums.w, kind));
}

INLINE quad repeat_word(uint32_t word) {
    return make_uint4(word, word, word, word);
}

INLINE uint32_t add_words(uint32_t a, uint32_t b, uint32_t kind) {
    return kind == PRODUCT_CONV_INT8 ? a + b : bits_of_float(float_of_bits(a) + float_of_bits(b));
}

INLINE quad add_quads(quad a, quad b, uint32_t kind) {
    return make_uint4(add_words(a.x, b.x, kind), add_words(a.y, b.y, kind), add_words(a.z, b.z, kind),
                      add_words(a.w, b.w, kind));
}

/* One thread's share of reading an operand of gemm: a quad from each step along the depth. */

typedef struct matrix_reader {
    GLOBAL const uint8_t *matrix;
    uint32_t offset; /* of the thread's line */
    int32_t lines_left;
} matrix_reader;

INLINE matrix_reader open_matrix(GLOBAL const uint8_t *tensor, const matrix_layout *layout, uint32_t batch,
                                 uint32_t line, uint32_t lines) {
    const matrix_reader reader = {tensor + (uint64_t)batch * layout->batch_step * sizeof(float),
                                  line * layout->line_step, (int32_t)lines - (int32_t)line};
    return reader;
}

/* Both operands are 0 from `end` on, so an infinity never meets a made-up zero. */
INLINE quad read_matrix(const matrix_reader *reader, const matrix_layout *layout, uint32_t depth,
                        uint32_t end) {
    const int32_t depth_left = (int32_t)end - (int32_t)depth;
    const int32_t along = layout->along_depth ? depth_left : reader->lines_left;
    const int32_t across = layout->along_depth ? reader->lines_left : depth_left;
    return fetch_quad(reader->matrix, reader->offset + depth * layout->depth_step, 1, across > 0 ? along : 0,
                      sizeof(float), layout->wide);
}
