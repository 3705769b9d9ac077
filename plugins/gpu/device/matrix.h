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
