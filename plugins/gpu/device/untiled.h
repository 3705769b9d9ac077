/* Kernels in which each thread makes one quad of the output, with no local memory. */

/* The sums that tiles left for each slice of the depth, in a fixed order. */
INLINE quad add_slices(const product_arguments *args, const product_tensors *tensors, uint32_t batch,
                       uint32_t row, uint32_t col) {
    quad sums = zero_quad();
    for (uint32_t slice = 0; slice < args->slices; slice++) {
        sums = add_quads(sums, tensors->slices[slice_offset(args, slice, batch, row, col)], args->kind);
    }
    return sums;
}

INLINE quad offset_quad(quad offsets, uint32_t by) {
    return make_uint4(offsets.x + by, offsets.y + by, offsets.z + by, offsets.w + by);
}

/* For groups too narrow to fill a tile, as in a depthwise convolution. Here a batch is only a phase, and the
 * columns are the channels of all groups. `source_wide` says that four columns read one aligned quad. */
INLINE quad convolve_directly(const product_arguments *args, const product_tensors *tensors, uint32_t batch,
                              uint32_t row, uint32_t col) {
    const conv_layout *conv = &args->conv;
    const conv_pixel pixel = find_pixel(conv, batch, row);
    const conv_window window = find_window(conv, &pixel, args->kind);
    uint32_t groups[4], filters[4];
#pragma unroll
    for (uint32_t lane = 0; lane < 4; lane++) {
        uint32_t group = col + lane;
        const uint32_t output = divide(&group, conv->outputs);
        groups[lane] = group_offset(conv, group);
        filters[lane] = filter_offset(conv, group, output);
    }
    const quad sources = make_uint4(groups[0], groups[1], groups[2], groups[3]);
    const quad weights = make_uint4(filters[0], filters[1], filters[2], filters[3]);
    const uint32_t bytes = unit_bytes(conv, args->kind);
    const int32_t count = (int32_t)(args->cols - col);

    quad sums = zero_quad();
    for (uint32_t down = 0; down < window.down.count; down++) {
        for (uint32_t across = 0; across < window.across.count; across++) {
            const conv_tap tap = find_tap(conv, &window, down, across);
#pragma unroll 1
            for (uint32_t channel = 0; tap.inside && channel < conv->channels; channel++) {
                const quad at = offset_quad(sources, tap.source_offset + channel * conv->channel_step);
                const quad a = conv->source_wide ? fetch_quad(tensors->a, at.x, 1, 4, bytes, true)
                                                 : gather_quad(tensors->a, at, count, bytes);
                const quad b = gather_quad(
                    tensors->b, offset_quad(weights, tap.weight_offset + channel * conv->weight_channel_step),
                    count, bytes);
                sums = add_products(widen_quad(a, bytes, conv->source_wide), widen_quad(b, bytes, false),
                                    sums, args->kind);
            }
        }
    }
    return sums;
}

typedef struct output_place {
    uint32_t batch, row, col;
} output_place;

/* In the last group of threads, the batch may be past the end. */
INLINE output_place find_output(const product_arguments *args) {
    output_place place = {group_index() * group_size() + thread_index(), 0, 0};
    if (args->out.along_rows) {
        place.row = divide(&place.batch, args->rows);
        place.col = 4 * divide(&place.batch, args->col_quads);
    } else {
        place.col = 4 * divide(&place.batch, args->col_quads);
        place.row = divide(&place.batch, args->rows);
    }
    return place;
}

#define UNTILED_KERNEL(name, sum)                                                   \
    KERNEL name(PRODUCT_PARAMETERS) {                                               \
        const product_tensors tensors = {a, b, out, bias, scale, slices};           \
        const output_place at = find_output(&args);                                 \
        if (at.batch < args.batches.value) {                                        \
            const quad sums = sum(&args, &tensors, at.batch, at.row, at.col);       \
            store_sums(&args, &tensors, at.batch, at.row, at.col, sums, args.kind); \
        }                                                                           \
    }
