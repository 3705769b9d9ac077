/* A group of threads computes one square tile of a product. `kind` and `side` are constants in each kernel,
 * so what depends on them is settled by the compiler.
 *
 * Local memory has two buffers, each with a step of a and then of b, as rows of `side` words for each depth.
 * While the threads multiply one buffer, the next step is on its way to their registers, and then goes to the
 * other. */

enum {
    /* A thread sums up to this many 4 x 4 blocks each way, half a tile apart. */
    MOST_BLOCKS = 2
};

INLINE uint32_t blocks_of(uint32_t side) {
    return side == 128 ? MOST_BLOCKS : 1;
}

typedef struct tile_place {
    uint32_t slice, batch, row, col;
} tile_place;

INLINE tile_place find_tile(const product_arguments *args, uint32_t side) {
    tile_place tile = {group_index(), 0, 0, 0};
    tile.col = side * divide(&tile.slice, args->col_tiles);
    tile.row = side * divide(&tile.slice, args->row_tiles);
    tile.batch = divide(&tile.slice, args->batches);
    return tile;
}

/* Where in a step the quad that a thread fetches begins, and which way it runs. */
typedef struct quad_place {
    uint32_t line, depth;
    bool along_depth;
} quad_place;

/* Along the depth, two threads share 32 bytes of a line, and 32 threads write to 32 different banks. */
INLINE quad_place find_quad(bool along_depth, uint32_t side) {
    const uint32_t thread = thread_index();
    const quad_place place = {along_depth ? thread / 2 % side : thread % (side / 4) * 4,
                              along_depth ? thread % 2 * 4 + thread / (2 * side) * 8 : thread / (side / 4),
                              along_depth};
    return place;
}

INLINE void put_quad(LOCAL quad *step, quad_place place, quad value, uint32_t side) {
    const uint32_t pitch = 4 * TILE_PITCH(side);
    LOCAL uint32_t *first = (LOCAL uint32_t *)step + place.depth * pitch + place.line;
    if (place.along_depth) {
        /* Without `volatile`, nvcc merges the last word of both branches, and so splits the wide store. */
        LOCAL volatile uint32_t *words = first;
        words[0] = value.x;
        words[pitch] = value.y;
        words[2 * pitch] = value.z;
        words[3 * pitch] = value.w;
    } else {
        *(LOCAL quad *)first = value;
    }
}

/* A thread's share of the way from the operands to local memory. */
typedef struct tile_feed {
    matrix_reader a, b;
    conv_reader conv;
    quad_place a_place, b_place;
    uint32_t start, end; /* of the tile's depth, and the same in all threads */
    quad a_quad, b_quad;
} tile_feed;

INLINE void open_feed(tile_feed *feed, const product_arguments *args, const product_tensors *tensors,
                      tile_place tile, uint32_t kind, uint32_t side) {
    feed->a_place = find_quad(kind != PRODUCT_GEMM || args->a.along_depth, side);
    feed->b_place = find_quad(kind != PRODUCT_GEMM || args->b.along_depth, side);
    const uint32_t row = tile.row + feed->a_place.line, col = tile.col + feed->b_place.line;
    feed->start = tile.slice * args->slice_depth;
    feed->end = min(args->depth, feed->start + args->slice_depth);
    if (kind == PRODUCT_GEMM) {
        feed->a = open_matrix(tensors->a, &args->a, tile.batch, row, args->rows.value);
        feed->b = open_matrix(tensors->b, &args->b, tile.batch, col, args->cols);
    } else {
        feed->conv = open_conv(args, tile.batch, row, col, kind);
        feed->end = min(feed->end, conv_depth(&args->conv, &feed->conv));
    }
}

/* Past the end it reads nothing, and gives zeros. */
INLINE void fetch_step(tile_feed *feed, const product_arguments *args, const product_tensors *tensors,
                       uint32_t depth, uint32_t kind) {
    if (kind == PRODUCT_GEMM) {
        feed->a_quad = read_matrix(&feed->a, &args->a, depth + feed->a_place.depth, feed->end);
        feed->b_quad = read_matrix(&feed->b, &args->b, depth + feed->b_place.depth, feed->end);
    } else {
        read_conv(&feed->conv, &args->conv, tensors, depth + feed->a_place.depth, feed->end, kind,
                  &feed->a_quad, &feed->b_quad);
    }
}

INLINE void put_step(const tile_feed *feed, const conv_layout *conv, LOCAL quad *buffer, uint32_t kind,
                     uint32_t side) {
    const uint32_t bytes = kind == PRODUCT_GEMM ? 4 : unit_bytes(conv, kind);
    put_quad(buffer, feed->a_place, widen_quad(feed->a_quad, bytes, conv->source_wide), side);
    put_quad(buffer + TILE_QUADS(side) / 4, feed->b_place,
             widen_quad(feed->b_quad, bytes, conv->weights_wide), side);
}

typedef struct thread_sums {
    quad rows[MOST_BLOCKS][4][MOST_BLOCKS];
    uint32_t down, across; /* the first block's place, in blocks */
} thread_sums;

/* Each 32 threads take 4 x 8 blocks, and each four of them a square. One load from local memory then covers
 * at most 128 bytes, and neighbours ask for the same quad. */
INLINE void clear_sums(thread_sums *sums, uint32_t side) {
    const uint32_t thread = thread_index(), warp = thread / 32, warps_across = side / blocks_of(side) / 32;
    sums->down = warp / warps_across * 4 + (thread >> 1 & 1) + (thread >> 3 & 2);
    sums->across = warp % warps_across * 8 + (thread & 1) + (thread >> 1 & 6);
#pragma unroll
    for (uint32_t i = 0; i < 4 * MOST_BLOCKS * MOST_BLOCKS; i++) {
        sums->rows[i / (4 * MOST_BLOCKS)][i / MOST_BLOCKS % 4][i % MOST_BLOCKS] = zero_quad();
    }
}

/* Sums are kept with their neighbours exchanged. NVIDIA's registers alternate between two banks, and a quad
 * starts at an even one, so each sum then lies in the other bank from the word of b that it meets. */
INLINE quad exchange_pairs(quad words) {
    return make_uint4(words.y, words.x, words.w, words.z);
}

INLINE void multiply_step(thread_sums *sums, LOCAL const quad *buffer, uint32_t kind, uint32_t side) {
    const uint32_t blocks = blocks_of(side), apart = side / 8;
    LOCAL const quad *a = buffer + sums->down, *b = buffer + TILE_QUADS(side) / 4 + sums->across;
#pragma unroll
    for (uint32_t depth = 0; depth < TILE_DEPTH(side); depth++) {
#pragma unroll
        for (uint32_t block = 0; block < MOST_BLOCKS * MOST_BLOCKS; block++) {
            const uint32_t i = block / MOST_BLOCKS, j = block % MOST_BLOCKS;
            if (i < blocks && j < blocks) {
                const quad column = a[depth * TILE_PITCH(side) + i * apart];
                const quad row = exchange_pairs(b[depth * TILE_PITCH(side) + j * apart]);
                sums->rows[i][0][j] = add_products(repeat_word(column.x), row, sums->rows[i][0][j], kind);
                sums->rows[i][1][j] = add_products(repeat_word(column.y), row, sums->rows[i][1][j], kind);
                sums->rows[i][2][j] = add_products(repeat_word(column.z), row, sums->rows[i][2][j], kind);
                sums->rows[i][3][j] = add_products(repeat_word(column.w), row, sums->rows[i][3][j], kind);
            }
        }
    }
}

/* The sums leave through local memory, a band of rows at a time. So stores are coalesced whichever way the
 * output runs, and the epilogue is one loop instead of a copy for each register. */
INLINE uint32_t band_rows(uint32_t side) {
    return 4 * TILE_DEPTH(side);
}

INLINE void put_band(const thread_sums *sums, LOCAL quad *memory, uint32_t band, uint32_t side) {
#pragma unroll
    for (uint32_t block = 0; block < MOST_BLOCKS * MOST_BLOCKS; block++) {
        const uint32_t i = block / MOST_BLOCKS, j = block % MOST_BLOCKS;
        const uint32_t row = 4 * sums->down + i * side / 2 - band;
        if (i < blocks_of(side) && j < blocks_of(side) && row < band_rows(side)) {
#pragma unroll
            for (uint32_t r = 0; r < 4; r++) {
                memory[(row + r) * TILE_PITCH(side) + sums->across + j * side / 8] = sums->rows[i][r][j];
            }
        }
    }
}

INLINE void store_band(const product_arguments *args, const product_tensors *tensors,
                       LOCAL const quad *memory, tile_place tile, uint32_t band, uint32_t kind,
                       uint32_t side) {
    const uint32_t rows = band_rows(side), quads = side / 4;
#pragma unroll 1
    for (uint32_t index = thread_index(); index < rows * quads; index += TILE_THREADS(side)) {
        const uint32_t down = args->out.along_rows ? index % rows : index / quads;
        const uint32_t across = args->out.along_rows ? index / rows : index % quads;
        const uint32_t row = tile.row + band + down, col = tile.col + 4 * across;
        if (row < args->rows.value && col < args->cols) {
            const quad sums = exchange_pairs(memory[down * TILE_PITCH(side) + across]);
            if (args->slices > 1) {
                tensors->slices[slice_offset(args, tile.slice, tile.batch, row, col)] = sums;
            } else {
                store_sums(args, tensors, tile.batch, row, col, sums, kind);
            }
        }
    }
}

INLINE void run_tile(const product_arguments *args, const product_tensors *tensors, LOCAL quad *memory,
                     LOCAL tile_place *kept, uint32_t kind, uint32_t side) {
    const tile_place tile = find_tile(args, side);
    /* The loop below has no registers to spare for this. */
    if (thread_index() == 0) {
        *kept = tile;
    }
    thread_sums sums;
    clear_sums(&sums, side);
    tile_feed feed;
    open_feed(&feed, args, tensors, tile, kind, side);
    fetch_step(&feed, args, tensors, feed.start, kind);
    uint32_t buffer = 0;
    /* One barrier is enough: a thread that refills a buffer has passed the barrier of the step between, which
     * all reached only after reading that buffer. */
#pragma unroll 1
    for (uint32_t depth = feed.start; depth < feed.end; depth += TILE_DEPTH(side)) {
        put_step(&feed, &args->conv, memory + buffer, kind, side);
        group_barrier();
        fetch_step(&feed, args, tensors, depth + TILE_DEPTH(side), kind);
        multiply_step(&sums, memory + buffer, kind, side);
        buffer ^= TILE_QUADS(side) / 2;
    }
#pragma unroll 1
    for (uint32_t band = 0; band < side; band += band_rows(side)) {
        group_barrier();
        put_band(&sums, memory, band, side);
        group_barrier();
        store_band(args, tensors, memory, *kept, band, kind, side);
    }
}

#define TILE_KERNEL(name, kind, side)                                     \
    KERNEL_OF_SIZE(TILE_THREADS(side)) name(PRODUCT_PARAMETERS) {         \
        LOCAL_VARIABLE quad memory[TILE_QUADS(side)];                     \
        LOCAL_VARIABLE tile_place kept;                                   \
        const product_tensors tensors = {a, b, out, bias, scale, slices}; \
        run_tile(&args, &tensors, memory, &kept, kind, side);             \
    }
