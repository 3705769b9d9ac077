/* compare and minmax. A thread takes chunks: the output for 16 bytes of each operand. Neighbouring threads
 * take neighbouring chunks. */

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
