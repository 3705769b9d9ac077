/* A convolution as a product: which pixels and weights a row, a column and a depth stand for.
 * Offsets may wrap while they point at padding, where nothing is read. */

typedef struct conv_pixel {
    uint32_t group, image;
    uint32_t phase_down, phase_across, place_down, place_across;
} conv_pixel;

INLINE conv_pixel find_pixel(const conv_layout *conv, uint32_t batch, uint32_t row) {
    conv_pixel pixel;
    pixel.phase_across = divide(&batch, conv->across.phases);
    pixel.phase_down = divide(&batch, conv->down.phases);
    pixel.group = batch;
    pixel.place_across = divide(&row, conv->across.places);
    pixel.place_down = divide(&row, conv->down.places);
    pixel.image = row;
    return pixel;
}

/* The taps that a pixel meets along one axis. */
typedef struct tap_run {
    uint32_t count;
    uint32_t source, weight_offset; /* of the first; `source` is a coordinate */
} tap_run;

INLINE tap_run find_taps(const conv_axis *axis, bool backward, uint32_t phase, uint32_t place) {
    if (!backward) {
        const tap_run all = {axis->taps, place * axis->stride - (uint32_t)axis->pad, 0};
        return all;
    }
    const int32_t stride = (int32_t)axis->stride;
    int32_t reach = (int32_t)phase + axis->pad;
    uint32_t first = 0;
    while (first < axis->taps && reach % stride != 0) {
        reach -= axis->dilation;
        first++;
    }
    tap_run some = {axis->taps - first + axis->tap_gap.value - 1, place + (uint32_t)(reach / stride),
                    first * axis->weight_step};
    divide(&some.count, axis->tap_gap);
    return some;
}

/* A pixel's taps, and where the first channel of its image is. */
typedef struct conv_window {
    tap_run down, across;
    uint32_t offset;
} conv_window;

INLINE conv_window find_window(const conv_layout *conv, const conv_pixel *pixel, uint32_t kind) {
    /* int8 only goes forward, and its largest tile needs the registers that this saves. */
    const bool backward = kind != PRODUCT_CONV_INT8 && conv->backward;
    const conv_window window = {find_taps(&conv->down, backward, pixel->phase_down, pixel->place_down),
                                find_taps(&conv->across, backward, pixel->phase_across, pixel->place_across),
                                pixel->image * conv->image_step};
    return window;
}

typedef struct conv_tap {
    uint32_t source_offset, weight_offset;
    bool inside; /* not on the padding */
} conv_tap;

INLINE conv_tap find_tap(const conv_layout *conv, const conv_window *window, uint32_t down, uint32_t across) {
    const uint32_t y = window->down.source + down * (uint32_t)conv->down.tap_distance;
    const uint32_t x = window->across.source + across * (uint32_t)conv->across.tap_distance;
    const conv_tap tap = {
        window->offset + y * conv->down.source_step + x * conv->across.source_step,
        window->down.weight_offset + down * conv->down.tap_gap.value * conv->down.weight_step +
            window->across.weight_offset + across * conv->across.tap_gap.value * conv->across.weight_step,
        y < conv->down.source_length && x < conv->across.source_length};
    return tap;
}

INLINE uint32_t group_offset(const conv_layout *conv, uint32_t group) {
    return group * conv->channels * conv->channel_step;
}

INLINE uint32_t filter_offset(const conv_layout *conv, uint32_t group, uint32_t output) {
    return group * conv->weight_group_step + output * conv->weight_output_step;
}

INLINE uint32_t unit_bytes(const conv_layout *conv, uint32_t kind) {
    return !conv->narrow ? 4 : kind == PRODUCT_CONV_INT8 ? 1 : 2;
}

/* One thread's share of a tile's operands: one pixel and one filter. */
typedef struct conv_reader {
    conv_window window;
    uint32_t filter;
} conv_reader;

/* Past the edge of the product it repeats the last row or column, whose sums are not stored again. */
INLINE conv_reader open_conv(const product_arguments *args, uint32_t batch, uint32_t row, uint32_t col,
                             uint32_t kind) {
    const conv_pixel pixel = find_pixel(&args->conv, batch, min(row, args->rows.value - 1));
    conv_reader reader = {find_window(&args->conv, &pixel, kind),
                          filter_offset(&args->conv, pixel.group, min(col, args->cols - 1))};
    reader.window.offset += group_offset(&args->conv, pixel.group);
    return reader;
}

/* A phase may have fewer taps than the most. The answer is the same for a whole batch. */
INLINE uint32_t conv_depth(const conv_layout *conv, const conv_reader *reader) {
    const uint32_t tap_rows = reader->window.across.count > 0 ? reader->window.down.count : 0;
    return 4 * conv->inner.value * conv->middle.value * tap_rows;
}

/* Four channels of one tap, from the source into *a and from the weights into *b. */
INLINE void read_conv(const conv_reader *reader, const conv_layout *conv, const product_tensors *tensors,
                      uint32_t depth, uint32_t end, uint32_t kind, quad *a, quad *b) {
    uint32_t down = depth / 4;
    const uint32_t inner = divide(&down, conv->inner), middle = divide(&down, conv->middle);
    const uint32_t across = conv->taps_innermost ? inner : middle;
    const uint32_t channel = 4 * (conv->taps_innermost ? middle : inner), bytes = unit_bytes(conv, kind);
    const int32_t count =
        depth < end && across < reader->window.across.count ? (int32_t)(conv->channels - channel) : 0;
    const conv_tap tap = find_tap(conv, &reader->window, down, across);
    *a = fetch_quad(tensors->a, tap.source_offset + channel * conv->channel_step, conv->channel_step,
                    tap.inside ? count : 0, bytes, conv->source_wide);
    *b = fetch_quad(tensors->b, reader->filter + tap.weight_offset + channel * conv->weight_channel_step,
                    conv->weight_channel_step, count, bytes, conv->weights_wide);
}
