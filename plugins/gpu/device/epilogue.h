/* From a quad of sums, in four columns of one row, to the output: alpha and beta, post-ops and the store. */

INLINE float gelu(float x, bool tanh_form) {
    /* Below this it is under 10^-18, and the product would make NaN of minus infinity. */
    if (x < -9.0F) {
        return 0.0F;
    }
    const float odd =
        tanh_form ? tanh(0.7978845608F * x * (1.0F + 0.044715F * x * x)) : erf(0.7071067812F * x);
    return 0.5F * x * (1.0F + odd);
}

INLINE float apply_post_op(const output_layout *out, const product_tensors *tensors, uint32_t op,
                           uint32_t channel, float x) {
    switch (op) {
    case POST_BIAS:
        return x + tensors->bias[channel];
    case POST_SCALE:
        return x * tensors->scale[channel];
    case POST_RELU:
        return fmax(x, 0.0F);
    case POST_PRELU:
        return x < 0.0F ? x * out->prelu_slope : x;
    case POST_CLIP:
        return fmin(fmax(x, out->clip_min), out->clip_max);
    default:
        return gelu(x, op == POST_GELU_TANH);
    }
}

/* The output's bits. */
INLINE uint32_t narrow_result(const output_layout *out, float x, uint32_t kind) {
    if (kind != PRODUCT_CONV_INT8) {
        return kind == PRODUCT_CONV_FLOAT && out->bytes == 2 ? half_of_float(x) : bits_of_float(x);
    }
    const int32_t whole = nearest_int_saturated(x);
    if (out->bytes == 4) {
        return (uint32_t)whole;
    }
    return (uint8_t)(min(max(whole, -128 - out->zero_point), 127 - out->zero_point) + out->zero_point);
}

/* Where a quad's elements go. */
typedef struct destination {
    GLOBAL uint8_t *row;
    uint32_t channel, bytes;
    int32_t count;
} destination;

INLINE uint32_t channel_offset(const output_layout *out, uint32_t channel) {
    return (channel >> out->block_shift) * out->block_step + (channel & ((1U << out->block_shift) - 1));
}

INLINE destination find_destination(const product_arguments *args, const product_tensors *tensors,
                                    uint32_t batch, uint32_t row, uint32_t col, uint32_t kind) {
    destination to = {tensors->out, col, kind == PRODUCT_GEMM ? 4 : args->out.bytes,
                      (int32_t)(args->cols - col)};
    if (kind == PRODUCT_GEMM) {
        to.row += (batch * args->out.batch_step + row * args->out.row_step) * to.bytes;
        return to;
    }
    const conv_axis *down = &args->conv.down, *across = &args->conv.across;
    const conv_pixel pixel = find_pixel(&args->conv, batch, row);
    const uint32_t y = pixel.phase_down + pixel.place_down * down->out_stride;
    const uint32_t x = pixel.phase_across + pixel.place_across * across->out_stride;
    to.row += (pixel.image * args->out.batch_step + (y * down->out_step + x * across->out_step)) * to.bytes;
    to.channel += pixel.group * args->cols;
    to.count = y < down->out_length && x < across->out_length ? to.count : 0;
    return to;
}

/* With beta = 0 the old output is not read. */
INLINE void scale_sums(const output_layout *out, const destination *to, float *x) {
    quad old = zero_quad();
    if (out->beta != 0.0F) {
        old = fetch_quad(to->row, to->channel * out->block_step, out->block_step, to->count, 4, out->wide);
    }
    const uint32_t words[4] = {old.x, old.y, old.z, old.w};
#pragma unroll
    for (int32_t lane = 0; lane < 4; lane++) {
        x[lane] = out->alpha * x[lane] + out->beta * float_of_bits(words[lane]);
    }
}

INLINE void finish_words(const output_layout *out, const product_tensors *tensors, const destination *to,
                         uint32_t *words, uint32_t kind) {
    float x[4];
#pragma unroll
    for (int32_t lane = 0; lane < 4; lane++) {
        x[lane] = kind == PRODUCT_CONV_INT8 ? (float)(int32_t)words[lane] : float_of_bits(words[lane]);
    }
    if (kind == PRODUCT_GEMM) {
        scale_sums(out, to, x);
    }
#pragma unroll 1
    for (uint64_t ops = out->post_ops; ops != 0; ops >>= 8) {
#pragma unroll
        for (int32_t lane = 0; lane < 4; lane++) {
            const uint32_t channel = to->channel + (uint32_t)min(lane, to->count - 1);
            x[lane] = apply_post_op(out, tensors, (uint8_t)ops, channel, x[lane]);
        }
    }
#pragma unroll
    for (int32_t lane = 0; lane < 4; lane++) {
        words[lane] = narrow_result(out, x[lane], kind);
    }
}

INLINE void store_whole_quad(GLOBAL uint8_t *at, const uint32_t *words, uint32_t bytes) {
    if (bytes == 4) {
        *(GLOBAL quad *)at = make_uint4(words[0], words[1], words[2], words[3]);
    } else if (bytes == 2) {
        *(GLOBAL uint2 *)at = make_uint2(words[0] | words[1] << 16, words[2] | words[3] << 16);
    } else {
        *(GLOBAL uint32_t *)at = words[0] | words[1] << 8 | words[2] << 16 | words[3] << 24;
    }
}

INLINE void store_word(GLOBAL uint8_t *at, uint32_t word, uint32_t bytes) {
    if (bytes == 4) {
        *(GLOBAL uint32_t *)at = word;
    } else if (bytes == 2) {
        *(GLOBAL uint16_t *)at = (uint16_t)word;
    } else {
        *at = (uint8_t)word;
    }
}

INLINE GLOBAL uint8_t *address_of(const output_layout *out, const destination *to, int32_t lane) {
    return to->row + (uint64_t)channel_offset(out, to->channel + (uint32_t)lane) * to->bytes;
}

/* `row` and `col`, a multiple of 4, lie within the product. */
INLINE void store_sums(const product_arguments *args, const product_tensors *tensors, uint32_t batch,
                       uint32_t row, uint32_t col, quad sums, uint32_t kind) {
    const output_layout *out = &args->out;
    const destination to = find_destination(args, tensors, batch, row, col, kind);
    if (to.count == 0) {
        return;
    }
    uint32_t words[4] = {sums.x, sums.y, sums.z, sums.w};
    /* f32 would round an integer sum that is stored as it is. */
    if (kind != PRODUCT_CONV_INT8 || to.bytes != 4 || out->post_ops != 0) {
        finish_words(out, tensors, &to, words, kind);
    }
    if (out->wide && to.count >= 4) {
        store_whole_quad(address_of(out, &to, 0), words, to.bytes);
        return;
    }
#pragma unroll
    for (int32_t lane = 0; lane < 4; lane++) {
        if (lane < to.count) {
            store_word(address_of(out, &to, lane), words[lane], to.bytes);
        }
    }
}

/* Among the sums of all slices. They lie in the order in which join_slices gives quads to threads. */
INLINE uint32_t slice_offset(const product_arguments *args, uint32_t slice, uint32_t batch, uint32_t row,
                             uint32_t col) {
    const uint32_t rows = args->rows.value, quads = args->col_quads.value;
    return (slice * args->batches.value + batch) * rows * quads +
           (args->out.along_rows ? col / 4 * rows + row : row * quads + col / 4);
}
