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
