/* compare and minmax. A thread takes chunks: the output for 16 bytes of each operand. Neighbouring threads
 * take neighbouring chunks. */

/* Comparisons of all the lanes of 64 bits at once. They use only integer operations, so denormals are safe
 * and f64 needs no support. Each answer is in its lane's top bit; the other bits are junk. `floats` and
 * `equality` should be constants, so that the compiler can fuse the logic. */

INLINE uint64_t blend(uint64_t mask, uint64_t if_set, uint64_t if_clear) {
    return (mask & if_set) | (~mask & if_clear);
}

/* These three look only below the top bit, which stops each carry or borrow. */
INLINE uint64_t is_nan(const binary_lanes *lanes, uint64_t x) {
    return (x & lanes->lows) + lanes->nan_gap;
}

INLINE uint64_t has_magnitude(const binary_lanes *lanes, uint64_t x) {
    return (x & lanes->lows) + lanes->lows;
}

INLINE uint64_t has_less_magnitude(const binary_lanes *lanes, uint64_t x, uint64_t y) {
    return (y & lanes->lows) + lanes->lows - (x & lanes->lows);
}

/* These two leave NaN to the caller. */
INLINE uint64_t is_unequal(const binary_lanes *lanes, uint64_t x, uint64_t y, bool floats) {
    const uint64_t other_bits = has_magnitude(lanes, x ^ y) | (x ^ y);
    return floats ? other_bits & has_magnitude(lanes, x | y) : other_bits;
}

INLINE uint64_t is_less(const binary_lanes *lanes, uint64_t x, uint64_t y, bool floats) {
    const uint64_t smaller = has_less_magnitude(lanes, x, y);
    if (floats) {
        const uint64_t if_negative = blend(y, has_less_magnitude(lanes, y, x), has_magnitude(lanes, x | y));
        return blend(x, if_negative, ~y & smaller);
    }
    return blend(x ^ y, y ^ lanes->signs, smaller);
}

/* Here the other bits are 0. */
INLINE uint64_t compare_lanes(const binary_lanes *lanes, uint64_t x, uint64_t y, bool floats, bool equality) {
    const uint64_t holds =
        equality ? ~is_unequal(lanes, x, y, floats) : is_less(lanes, x, y, floats) ^ lanes->not_less;
    return (floats ? holds & ~(is_nan(lanes, x) | is_nan(lanes, y)) : holds) & lanes->tops;
}

/* Whole lanes of x or y. */
INLINE uint64_t choose_lanes(const binary_lanes *lanes, uint64_t x, uint64_t y, bool floats) {
    const uint64_t holds = is_less(lanes, x, y, floats) ^ lanes->not_less;
    const uint64_t takes_y = (floats ? (holds | is_nan(lanes, y)) & ~is_nan(lanes, x) : holds) & lanes->tops;
    return blend(takes_y | (takes_y - (takes_y >> lanes->top_bit)), y, x);
}

INLINE ulong2 compare_halves(const binary_lanes *lanes, ulong2 a, ulong2 b, bool floats, bool equality) {
    return make_ulong2(compare_lanes(lanes, a.x, b.x, floats, equality),
                       compare_lanes(lanes, a.y, b.y, floats, equality));
}

INLINE ulong2 choose_halves(const binary_lanes *lanes, ulong2 a, ulong2 b, bool floats) {
    return make_ulong2(choose_lanes(lanes, a.x, b.x, floats), choose_lanes(lanes, a.y, b.y, floats));
}

INLINE ulong2 compare_chunks(const binary_lanes *lanes, ulong2 a, ulong2 b) {
    if (lanes->equality) {
        return lanes->floats ? compare_halves(lanes, a, b, true, true)
                             : compare_halves(lanes, a, b, false, true);
    }
    return lanes->floats ? compare_halves(lanes, a, b, true, false)
                         : compare_halves(lanes, a, b, false, false);
}

INLINE ulong2 choose_chunks(const binary_lanes *lanes, ulong2 a, ulong2 b) {
    return lanes->floats ? choose_halves(lanes, a, b, true) : choose_halves(lanes, a, b, false);
}

/* Reads the 16 bytes of an operand that meet a run of the output, however the operand is broadcast. */

/* Where an element of the output finds its operand, and how many remain on the two innermost axes. */
typedef struct binary_cursor {
    uint64_t offset, left_in_row, rows_left;
} binary_cursor;

INLINE binary_cursor locate(const binary_operand *operand, uint64_t index) {
    binary_cursor cursor = {0, 0, 0};
#pragma unroll
    for (uint32_t axis = 0; axis < BINARY_AXES; axis++) {
        const bool outermost = axis + 1 == operand->rank;
        const uint64_t length = operand->lengths[axis].value;
        const uint64_t place = outermost ? index : divide_long(&index, operand->lengths[axis]);
        cursor.offset += place * operand->steps[axis];
        cursor.left_in_row = axis == 0 ? length - place : cursor.left_in_row;
        cursor.rows_left = axis == 1 ? length - place : cursor.rows_left;
        if (outermost) {
            break;
        }
    }
    return cursor;
}

/* Of at most 8 bytes. */
INLINE uint64_t load_element(GLOBAL const uint8_t *data, uint64_t offset, uint32_t size_shift) {
    if (size_shift < 2) {
        return size_shift == 0 ? data[offset] : ((GLOBAL const uint16_t *)data)[offset];
    }
    return size_shift == 2 ? ((GLOBAL const uint32_t *)data)[offset]
                           : ((GLOBAL const uint64_t *)data)[offset];
}

INLINE ulong2 repeat_element(uint64_t element, uint32_t size_shift) {
    const uint32_t ones = size_shift == 0 ? 0x01010101U : size_shift == 1 ? 0x00010001U : 1;
    const uint32_t word = (uint32_t)element * ones;
    const uint64_t words = size_shift == 3 ? element : (uint64_t)word << 32 | word;
    return make_ulong2(words, words);
}

/* One element at a time. It divides only where the two innermost axes both end. */
INLINE ulong2 gather_chunk(GLOBAL const uint8_t *data, const binary_operand *operand, binary_cursor cursor,
                           uint64_t index, uint32_t count, uint32_t size_shift) {
    const uint64_t row_length = operand->lengths[0].value;
    ulong2 chunk = make_ulong2(0, 0);
#pragma unroll 1
    for (uint32_t lane = 0; lane < count; lane++) {
        if (cursor.left_in_row == 0) {
            cursor.left_in_row = row_length;
            cursor.offset += operand->steps[1] - row_length * operand->steps[0];
            if (--cursor.rows_left == 0) {
                cursor = locate(operand, index + lane);
            }
        }
        const uint32_t bit = 8 * lane << size_shift;
        const uint64_t element = load_element(data, cursor.offset, size_shift) << bit % 64;
        chunk.x |= bit < 64 ? element : 0;
        chunk.y |= bit < 64 ? 0 : element;
        cursor.offset += operand->steps[0];
        cursor.left_in_row--;
    }
    return chunk;
}

/* A whole chunk from one row: an element that is repeated, or neighbours that are aligned. */
INLINE ulong2 load_whole_chunk(GLOBAL const uint8_t *at, bool repeats, uint32_t size_shift) {
    if (repeats && 1 << size_shift < CHUNK_BYTES) {
        return repeat_element(load_element(at, 0, size_shift), size_shift);
    }
    return *(GLOBAL const ulong2 *)at;
}

/* For any operand, and any chunk of `count` elements. */
INLINE ulong2 load_chunk(GLOBAL const uint8_t *data, const binary_operand *operand, uint64_t chunk,
                         uint32_t count, uint32_t size_shift) {
    const uint32_t whole = (uint32_t)CHUNK_BYTES >> size_shift;
    if (operand->rank == 1 && !operand->repeats_innermost && count == whole) {
        return ((GLOBAL const ulong2 *)data)[chunk];
    }
    const uint64_t index = chunk * whole;
    const binary_cursor cursor = locate(operand, index);
    const uint64_t byte = cursor.offset << size_shift;
    if (cursor.left_in_row >= whole && (operand->repeats_innermost || byte % CHUNK_BYTES == 0)) {
        return load_whole_chunk(data + byte, operand->repeats_innermost, size_shift);
    }
    return gather_chunk(data, operand, cursor, index, count, size_shift);
}

/* From the top bit of each element of 2 or 4 bytes to a byte each. */
INLINE uint32_t bytes_of_flags_16(uint64_t flags) {
    const uint32_t low = (uint32_t)flags >> 15, high = (uint32_t)(flags >> 47);
    return ((low | low >> 8) & 0x0101U) | ((high << 16 | high << 8) & 0x01010000U);
}

INLINE uint32_t bytes_of_flags_32(uint64_t flags) {
    return (uint32_t)flags >> 31 | (uint32_t)(flags >> 55);
}

/* A byte of 0 or 1 for each element. Later bytes are junk. */
INLINE ulong2 bytes_of_flags(const binary_arguments *args, ulong2 flags) {
    uint64_t low = flags.x, high = flags.y;
    if (args->size_shift == 0) {
        low >>= 7;
        high >>= 7;
    } else if (args->size_shift == 1) {
        low = bytes_of_flags_16(low) | (uint64_t)bytes_of_flags_16(high) << 32;
    } else if (args->size_shift == 2) {
        low = bytes_of_flags_32(low) | bytes_of_flags_32(high) << 16;
    } else if (args->size_shift == 3) {
        const uint32_t parts = args->lanes.is_complex ? 32 : 0;
        low = (low & low << parts) >> 63 | (high & high << parts) >> 63 << 8;
    } else {
        low = (low & high) >> 63;
    }
    return make_ulong2(low ^ args->negation, high ^ args->negation);
}

/* `to` is aligned to a whole chunk's output, which is a power of 2 and no less than `bytes`. */
INLINE void store_bytes(GLOBAL uint8_t *to, ulong2 value, uint32_t bytes) {
    if (bytes == 16) {
        *(GLOBAL ulong2 *)to = value;
    } else if (bytes == 8) {
        *(GLOBAL uint64_t *)to = value.x;
    } else if (bytes == 4) {
        *(GLOBAL uint32_t *)to = (uint32_t)value.x;
    } else if (bytes == 2) {
        *(GLOBAL uint16_t *)to = (uint16_t)value.x;
    } else {
#pragma unroll 1
        for (uint32_t byte = 0; byte < bytes; byte++) {
            to[byte] = (uint8_t)((byte < 8 ? value.x : value.y) >> byte % 8 * 8);
        }
    }
}

INLINE void finish_chunk(GLOBAL uint8_t *out, const binary_arguments *args, uint64_t chunk, uint32_t bytes,
                         ulong2 a, ulong2 b, bool chooses) {
    if (chooses) {
        store_bytes(out + chunk * CHUNK_BYTES, choose_chunks(&args->lanes, a, b), bytes);
    } else {
        store_bytes(out + chunk * ((uint32_t)CHUNK_BYTES >> args->size_shift),
                    bytes_of_flags(args, compare_chunks(&args->lanes, a, b)), bytes);
    }
}

INLINE uint64_t chunk_of(uint32_t turn) {
    return (uint64_t)group_index() * (CHUNKS_A_THREAD * group_size()) +
           (turn * group_size() + thread_index());
}

INLINE ulong2 load_unless_scalar(GLOBAL const uint8_t *data, const binary_operand *operand, uint32_t turn) {
    return operand->repeats_innermost ? make_ulong2(0, 0) : ((GLOBAL const ulong2 *)data)[chunk_of(turn)];
}

INLINE void load_if_scalar(GLOBAL const uint8_t *data, const binary_operand *operand, uint32_t size_shift,
                           ulong2 *chunks) {
    if (operand->repeats_innermost) {
#pragma unroll
        for (uint32_t turn = 0; turn < CHUNKS_A_THREAD; turn++) {
            chunks[turn] = load_whole_chunk(data, true, size_shift);
        }
    }
}

/* Whole chunks, and no broadcast but a scalar. All loads are under way before the first is used. */
INLINE void run_flat(GLOBAL const uint8_t *a, GLOBAL const uint8_t *b, GLOBAL uint8_t *out,
                     const binary_arguments *args, bool chooses) {
    ulong2 x[CHUNKS_A_THREAD], y[CHUNKS_A_THREAD];
#pragma unroll
    for (uint32_t turn = 0; turn < CHUNKS_A_THREAD; turn++) {
        x[turn] = load_unless_scalar(a, &args->a, turn);
        y[turn] = load_unless_scalar(b, &args->b, turn);
    }
    load_if_scalar(a, &args->a, args->size_shift, x);
    load_if_scalar(b, &args->b, args->size_shift, y);
    const uint32_t bytes = (uint32_t)CHUNK_BYTES >> (chooses ? 0 : args->size_shift);
#pragma unroll
    for (uint32_t turn = 0; turn < CHUNKS_A_THREAD; turn++) {
        finish_chunk(out, args, chunk_of(turn), bytes, x[turn], y[turn], chooses);
    }
}

INLINE void run_binary(GLOBAL const uint8_t *a, GLOBAL const uint8_t *b, GLOBAL uint8_t *out,
                       const binary_arguments *args, bool chooses) {
    if (chunk_of(CHUNKS_A_THREAD - 1) < args->flat_chunks) {
        run_flat(a, b, out, args, chooses);
        return;
    }
    const uint32_t shift = args->size_shift;
#pragma unroll 1
    for (uint32_t turn = 0; turn < CHUNKS_A_THREAD; turn++) {
        const uint64_t chunk = chunk_of(turn);
        const uint32_t count = chunk < args->whole_chunks    ? (uint32_t)CHUNK_BYTES >> shift
                               : chunk == args->whole_chunks ? args->last_count
                                                             : 0;
        if (count > 0) {
            finish_chunk(out, args, chunk, chooses ? count << shift : count,
                         load_chunk(a, &args->a, chunk, count, shift),
                         load_chunk(b, &args->b, chunk, count, shift), chooses);
        }
    }
}

#define BINARY_KERNEL(name, chooses)                                                \
    KERNEL name(GLOBAL const uint8_t *RESTRICT a, GLOBAL const uint8_t *RESTRICT b, \
                GLOBAL uint8_t *RESTRICT out, const binary_arguments args) {        \
        run_binary(a, b, out, &args, chooses);                                      \
    }
