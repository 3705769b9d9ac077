/* The epilogue, in passes over the block. One pass converts, scales, adds a bias, clamps and stores, so the
 * common chains need no other. Longer ones go through a dense buffer, where GELU finds one long run of values
 * however narrow the block is. */
#include "epilogue.h"

#include <math.h>
#include <string.h>

#include "gelu/span.h"
#include "simd/convert.h"

enum {
    BUFFER_FLOATS = 1024
};

/* The post-ops of one pass: clamp(x * scale + bias). Either array may be NULL. */
typedef struct linear {
    const float *scale, *bias; /* from the block's first channel on */
    float least, most;
    int32_t zero_point;
} linear;

/* What one row needs of it. */
typedef struct row_job {
    const char *from;
    char *to;
    const float *scales, *biases; /* by column, or NULL */
    kb_dtype from_type, to_type;
    bool multiplies;
} row_job;

/* Takes as many post-ops as make one pass, from `*next` on. There may be none. */
KB_INLINE linear take_linear(const kb_post_ops *post_ops, int64_t first_channel, int *next) {
    linear steps = {.least = -INFINITY, .most = INFINITY};
    int at = *next;
    if (at < post_ops->count && post_ops->ops[at] == KB_POST_SCALE) {
        steps.scale = post_ops->scale + first_channel;
        at++;
    }
    if (at < post_ops->count && post_ops->ops[at] == KB_POST_BIAS) {
        steps.bias = post_ops->bias + first_channel;
        at++;
    }
    if (at < post_ops->count && post_ops->ops[at] == KB_POST_RELU) {
        steps.least = 0;
        at++;
    } else if (at < post_ops->count && post_ops->ops[at] == KB_POST_CLIP) {
        steps.least = post_ops->clip_min;
        steps.most = post_ops->clip_max;
        at++;
    }
    *next = at;
    return steps;
}

/* A `count` of 0 is a whole vector. */
KB_INLINE kb_vf load(kb_dtype type, const void *row, int64_t col, int64_t count) {
    const char *from = (const char *)row + col * kb_type_bytes(type);
    return count ? kb_vf_load_first_as(type, from, count) : kb_vf_load_as(type, from);
}

KB_INLINE void pass_vector(const row_job *job, const linear *steps, kb_vf scale, kb_vf bias, int64_t col,
                           int64_t count) {
    kb_vf v = load(job->from_type, job->from, col, count);
    if (job->multiplies) {
        v = kb_vf_mul(v, job->scales ? load(KB_F32, job->scales, col, count) : scale);
    }
    v = kb_vf_add(v, job->biases ? load(KB_F32, job->biases, col, count) : bias);
    v = kb_vf_min(kb_vf_set(steps->most), kb_vf_max(kb_vf_set(steps->least), v));
    if (kb_type_bytes(job->to_type) == 1) {
        /* Ties go to even before the zero point is added. Past 2^22 this is inexact, but saturates anyway. */
        const float rounder = 0x1.8p23F;
        v = kb_vf_sub(kb_vf_add(v, kb_vf_set(rounder)), kb_vf_set(rounder - (float)steps->zero_point));
    }
    char *to = job->to + col * kb_type_bytes(job->to_type);
    if (count) {
        kb_vf_store_first_as(job->to_type, to, v, count);
    } else {
        kb_vf_store_as(job->to_type, to, v);
    }
}

/* Takes copies, since a store might otherwise change them for all that the compiler knows. */
KB_INLINE void pass_rows(kb_sums block, linear steps, kb_dtype from_type, kb_dtype to_type, bool multiplies) {
    const bool by_row = block.channels_are_rows;
    const int64_t lanes = kb_vf_lanes(), rest = (int64_t)((uint64_t)block.cols % (uint64_t)lanes);
    row_job job = {.scales = by_row ? NULL : steps.scale,
                   .biases = by_row ? NULL : steps.bias,
                   .from_type = from_type,
                   .to_type = to_type,
                   .multiplies = multiplies};
    for (int64_t row = 0; row < block.rows; row++) {
        job.from = (const char *)block.at + row * block.step * kb_type_bytes(from_type);
        job.to = (char *)block.out + row * block.out_step * kb_type_bytes(to_type);
        const kb_vf scale = kb_vf_set(by_row && steps.scale ? steps.scale[row] : 1);
        const kb_vf bias = kb_vf_set(by_row && steps.bias ? steps.bias[row] : -0.0F);
        for (int64_t col = 0; col < block.cols - rest; col += lanes) {
            pass_vector(&job, &steps, scale, bias, col, 0);
        }
        if (rest) {
            pass_vector(&job, &steps, scale, bias, block.cols - rest, rest);
        }
    }
}

/* One of the block's two types is f32. */
static void pass(const kb_sums *block, const linear *steps) {
    if (block->type == KB_S32) {
        pass_rows(*block, *steps, KB_S32, KB_F32, true);
    } else if (block->type == KB_S16) {
        pass_rows(*block, *steps, KB_S16, KB_F32, true);
    } else if (block->out_type == KB_F32 && !steps->scale) {
        pass_rows(*block, *steps, KB_F32, KB_F32, false);
    } else if (block->out_type == KB_F32) {
        pass_rows(*block, *steps, KB_F32, KB_F32, true);
    } else if (block->out_type == KB_F16) {
        pass_rows(*block, *steps, KB_F32, KB_F16, true);
    } else if (block->out_type == KB_BF16) {
        pass_rows(*block, *steps, KB_F32, KB_BF16, true);
    } else if (block->out_type == KB_S8) {
        pass_rows(*block, *steps, KB_F32, KB_S8, true);
    } else if (block->out_type == KB_U8) {
        pass_rows(*block, *steps, KB_F32, KB_U8, true);
    } else if (block->out_type == KB_S16) {
        pass_rows(*block, *steps, KB_F32, KB_S16, true);
    } else {
        pass_rows(*block, *steps, KB_F32, KB_S32, true);
    }
}

KB_INLINE kb_vf prelu_of(kb_vf v, float slope) {
    return kb_vf_select(kb_vf_lt(v, kb_vf_set(0)), kb_vf_mul(v, kb_vf_set(slope)), v);
}

static void prelu(float *values, int64_t count, float slope) {
    int64_t at = 0;
    for (; at + kb_vf_lanes() <= count; at += kb_vf_lanes()) {
        kb_vf_store(values + at, prelu_of(kb_vf_load(values + at), slope));
    }
    if (at < count) {
        kb_vf_store_first(values + at, prelu_of(kb_vf_load_first(values + at, count - at), slope),
                          count - at);
    }
}

/* Applies the post-ops from `next` on that no pass takes, and returns the first that one does. */
static int apply_curves(const kb_post_ops *post_ops, int next, float *values, int64_t count) {
    for (; next < post_ops->count; next++) {
        const int op = post_ops->ops[next];
        if (op == KB_POST_PRELU) {
            prelu(values, count, post_ops->prelu_slope);
        } else if (op == KB_POST_GELU_ERF || op == KB_POST_GELU_TANH) {
            KB_WITH_ISA(kb_gelu_span)(values, values, count, op == KB_POST_GELU_TANH);
        } else {
            break;
        }
    }
    return next;
}

KB_INLINE bool one_pass_converts(const kb_sums *block) {
    return block->type == KB_F32 || block->out_type == KB_F32;
}

/* The block fits the buffer. */
static void finish_buffered(const kb_post_ops *post_ops, kb_sums block) {
    _Alignas(64) float buffer[BUFFER_FLOATS];
    int next = 0;
    linear steps = take_linear(post_ops, block.first_channel, &next);
    do {
        kb_sums to_buffer = block;
        to_buffer.out = buffer;
        to_buffer.out_step = block.cols;
        to_buffer.out_type = KB_F32;
        pass(&to_buffer, &steps);
        next = apply_curves(post_ops, next, buffer, block.rows * block.cols);
        block.at = buffer;
        block.step = block.cols;
        block.type = KB_F32;
        steps = take_linear(post_ops, block.first_channel, &next);
    } while (next < post_ops->count);
    steps.zero_point = post_ops->zero_point;
    pass(&block, &steps);
}

static void finish_in_parts(const kb_post_ops *post_ops, const kb_sums *sums) {
    const int64_t cols = sums->cols < BUFFER_FLOATS ? sums->cols : BUFFER_FLOATS;
    const int64_t rows = sums->rows * cols <= BUFFER_FLOATS ? sums->rows : BUFFER_FLOATS / cols;
    for (int64_t row = 0; row < sums->rows; row += rows) {
        for (int64_t col = 0; col < sums->cols; col += cols) {
            kb_sums part = *sums;
            part.rows = sums->rows - row < rows ? sums->rows - row : rows;
            part.cols = sums->cols - col < cols ? sums->cols - col : cols;
            part.at = (const char *)sums->at + (row * sums->step + col) * kb_type_bytes(sums->type);
            part.out = (char *)sums->out + (row * sums->out_step + col) * kb_type_bytes(sums->out_type);
            part.first_channel += sums->channels_are_rows ? row : col;
            finish_buffered(post_ops, part);
        }
    }
}

static void copy(const kb_sums *sums) {
    const int64_t size = kb_type_bytes(sums->type);
    for (int64_t row = 0; row < sums->rows && sums->out != sums->at; row++) {
        memcpy((char *)sums->out + row * sums->out_step * size,
               (const char *)sums->at + row * sums->step * size, (size_t)(sums->cols * size));
    }
}

void KB_WITH_ISA(kb_epilogue)(const kb_post_ops *post_ops, const kb_sums *sums) {
    int next = 0;
    linear steps = take_linear(post_ops, sums->first_channel, &next);
    steps.zero_point = post_ops->zero_point;
    if (post_ops->count == 0 && sums->type == sums->out_type) {
        copy(sums);
    } else if (next == post_ops->count && one_pass_converts(sums)) {
        pass(sums, &steps);
    } else {
        finish_in_parts(post_ops, sums);
    }
    kb_simd_leave();
}
