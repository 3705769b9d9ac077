/* Sums bags of rows, one block of columns at a time. A block's sums stay in registers for a whole bag.
 * Every type, weighting and number of vectors is one inlined copy of sum_block, with a constant `shape`. */
#include "simd/convert.h"
#include "sums.h"

#define MOST_VECTORS 16
/* Blocks have 1 to 8 vectors, or this many. */
#define WIDE_VECTORS (KB_VF_REGISTERS / 2)

enum {
    /* Rows that are wider than a block are read again for each. This many keep their pages in the TLB. */
    GROUP_ROWS = 64
};

typedef struct shape {
    kb_dtype type;
    bool weighted;
    int vectors;
    bool partial; /* a row is shorter than one vector */
} shape;

/* A row's last vector ends with the row, and so may overlap the one before it. Both store the same values. */
typedef struct block {
    int64_t first_bag, end_bag;
    int64_t column, last_column; /* where the first vector starts, and the last */
    int vectors;
} block;

KB_INLINE int64_t column_of(shape s, const block *b, int vector) {
    return vector == s.vectors - 1 ? b->last_column - b->column : vector * kb_vf_lanes();
}

KB_INLINE void prefetch_row(shape s, const kb_bag_task *task, const block *b, const char *table,
                            int64_t row) {
    const int64_t size = kb_type_bytes(s.type), dim = task->problem->dim;
    const uintptr_t first = kb_bag_address(table, row, task->row_bytes);
    for (int64_t at = 0; at < s.vectors * kb_vf_lanes() * size; at += KB_BAG_LINE) {
        __builtin_prefetch((const void *)(first + (uintptr_t)at));
    }
    /* A block that starts within a line ends in one more. */
    const int64_t end = s.partial ? dim : b->last_column - b->column + kb_vf_lanes();
    __builtin_prefetch((const void *)(first + (uintptr_t)(end * size - 1)));
    if (s.type == KB_U8) {
        __builtin_prefetch(
            (const void *)(kb_bag_address(task->pairs, row, task->pair_bytes) + sizeof(float)));
    }
}

KB_INLINE kb_vf broadcast(const char *from) {
    float value = 0;
    memcpy(&value, from, sizeof value);
    return kb_vf_set(value);
}

/* A u8 row's bias is the same in every column, so one sum of biases serves them all. */
KB_INLINE void add_row(shape s, const kb_bag_task *task, const block *b, const char *table, int64_t row,
                       float weight, kb_vf *const *sums, kb_vf *biases) {
    kb_vf factor = kb_vf_set(weight);
    if (s.type == KB_U8) {
        const char *pair = task->pairs + row * task->pair_bytes;
        const kb_vf bias = broadcast(pair + sizeof(float));
        *biases = s.weighted ? kb_vf_fma(bias, factor, *biases) : kb_vf_add(bias, *biases);
        factor = s.weighted ? kb_vf_mul(broadcast(pair), factor) : broadcast(pair);
    }
    const char *first = table + row * task->row_bytes;
    KB_EACH (v, s.vectors, MOST_VECTORS) {
        const char *from = first + column_of(s, b, v) * kb_type_bytes(s.type);
        const kb_vf values =
            s.partial ? kb_vf_load_first_as(s.type, from, task->problem->dim) : kb_vf_load_as(s.type, from);
        *sums[v] =
            s.weighted || s.type == KB_U8 ? kb_vf_fma(values, factor, *sums[v]) : kb_vf_add(values, *sums[v]);
    }
}

KB_INLINE void store_sums(shape s, const kb_embedding_bag *p, const block *b, int64_t bag, int64_t length,
                          kb_vf *const *sums, kb_vf biases) {
    const kb_vf factor = kb_vf_set(p->mean && length > 1 ? 1 / (float)length : 1);
    float *out = p->out + bag * p->dim + b->column;
    KB_EACH (v, s.vectors, MOST_VECTORS) {
        const kb_vf result = kb_vf_mul(s.type == KB_U8 ? kb_vf_add(*sums[v], biases) : *sums[v], factor);
        if (s.partial) {
            kb_vf_store_first(out, result, p->dim);
        } else {
            kb_vf_store(out + column_of(s, b, v), result);
        }
    }
}

KB_INLINE bool sum_block(shape s, const kb_bag_task *shared, block b) {
    /* Copies, which no store to `out` can change. */
    const kb_embedding_bag p = *shared->problem;
    kb_bag_task task = *shared;
    task.problem = &p;
    const bool narrow = p.index_type == KB_S32;
    const char *table = (const char *)p.table + b.column * kb_type_bytes(s.type);
    int64_t at = kb_bag_start(&p, b.first_bag);
    for (int64_t bag = b.first_bag; bag < b.end_bag; bag++) {
        /* SVE vectors can't be array elements. Once loops over `sums` are unrolled, only registers remain. */
        kb_vf s0 = kb_vf_set(0), s1 = s0, s2 = s0, s3 = s0, s4 = s0, s5 = s0, s6 = s0, s7 = s0, s8 = s0,
              s9 = s0, s10 = s0, s11 = s0, s12 = s0, s13 = s0, s14 = s0, s15 = s0, biases = s0;
        kb_vf *const sums[MOST_VECTORS] = {&s0, &s1, &s2,  &s3,  &s4,  &s5,  &s6,  &s7,
                                           &s8, &s9, &s10, &s11, &s12, &s13, &s14, &s15};
        const int64_t start = at, end = kb_bag_start(&p, bag + 1);
        const int64_t skipped_weights = p.weighting == KB_WEIGHTS_POSITIONAL ? start : 0;
        for (; at < end; at++) {
            if (at < task.prefetch_end) {
                prefetch_row(s, &task, &b, table, kb_bag_element(p.indices, narrow, at + task.ahead));
            }
            const int64_t row = kb_bag_element(p.indices, narrow, at);
            if ((uint64_t)row >= (uint64_t)p.rows) {
                return false;
            }
            add_row(s, &task, &b, table, row, s.weighted ? p.weights[at - skipped_weights] : 1, sums,
                    &biases);
        }
        store_sums(s, &p, &b, bag, end - start, sums, biases);
    }
    return true;
}

KB_INLINE bool sum_any_width(kb_dtype type, bool weighted, const kb_bag_task *task, const block *b) {
    if (task->problem->dim < kb_vf_lanes()) {
        return sum_block((shape){type, weighted, 1, true}, task, *b);
    }
    KB_EACH (fewer, 8, 8) {
        if (b->vectors == 8 - fewer) {
            return sum_block((shape){type, weighted, 8 - fewer, false}, task, *b);
        }
    }
    return WIDE_VECTORS > 8 && sum_block((shape){type, weighted, WIDE_VECTORS, false}, task, *b);
}

KB_INLINE bool sum_any_weighting(kb_dtype type, const kb_bag_task *task, const block *b) {
    return task->problem->weighting == KB_WEIGHTS_NONE ? sum_any_width(type, false, task, b)
                                                       : sum_any_width(type, true, task, b);
}

static bool sum_f32(const kb_bag_task *task, const block *b) {
    return sum_any_weighting(KB_F32, task, b);
}

#if !defined(KB_ISA_sse42) && !defined(KB_ISA_avx)
static bool sum_f16(const kb_bag_task *task, const block *b) {
    return sum_any_weighting(KB_F16, task, b);
}

static bool sum_bf16(const kb_bag_task *task, const block *b) {
    return sum_any_weighting(KB_BF16, task, b);
}

static bool sum_u8(const kb_bag_task *task, const block *b) {
    return sum_any_weighting(KB_U8, task, b);
}
#endif

static bool (*const sum_of_type[])(const kb_bag_task *, const block *) = {
    [KB_F32] = sum_f32,
#if !defined(KB_ISA_sse42) && !defined(KB_ISA_avx)
    [KB_F16] = sum_f16,
    [KB_BF16] = sum_bf16,
    [KB_U8] = sum_u8,
#endif
};

static int vectors_of_block(int64_t columns_left) {
    const int64_t left = (columns_left + kb_vf_lanes() - 1) / kb_vf_lanes();
    return left >= WIDE_VECTORS ? WIDE_VECTORS : left > 8 ? 8 : (int)left;
}

static bool sum_group(const kb_bag_task *task, int64_t first_bag, int64_t end_bag) {
    const int64_t dim = task->problem->dim, lanes = kb_vf_lanes();
    bool valid = true;
    for (block b = {.first_bag = first_bag, .end_bag = end_bag}; b.column < dim && valid;) {
        b.vectors = vectors_of_block(dim - b.column);
        const int64_t end = b.column + b.vectors * lanes;
        b.last_column = (end <= dim || dim < lanes ? end : dim) - lanes;
        valid = sum_of_type[task->problem->dtype](task, &b);
        b.column = end;
    }
    return valid;
}

bool KB_WITH_ISA(kb_bag_sums)(const kb_bag_task *task) {
    const kb_embedding_bag *p = task->problem;
    const bool one_block = vectors_of_block(p->dim) * kb_vf_lanes() >= p->dim;
    bool valid = true;
    for (int64_t first = task->first_bag, end = 0; first < task->end_bag && valid; first = end) {
        const int64_t limit = kb_bag_start(p, first) + first + GROUP_ROWS;
        end = one_block ? task->end_bag : first + 1;
        while (end < task->end_bag && kb_bag_start(p, end + 1) + end < limit) {
            end++;
        }
        valid = sum_group(task, first, end);
    }
    kb_simd_leave();
    return valid;
}
