/* Shared by the files that define embedding_bag for the judge. No kernel uses it. */
#ifndef KB_EMBEDDING_BAG_DEFINITION_H
#define KB_EMBEDDING_BAG_DEFINITION_H

#include "kbench/family.h"

/* Ids list fields in this order. */
enum {
    BAG_DTYPE,
    BAG_INDEX,
    BAG_ROWS,
    BAG_DIM,
    BAG_BAGS,
    BAG_SIZE,
    BAG_LENGTHS,
    BAG_DISTRIBUTION,
    BAG_WEIGHTING,
    BAG_MODE,
    BAG_TOTAL,
    BAG_LONGEST,
    BAG_ROW_STRIDE,
    BAG_FIELD_COUNT,
};

/* The words of `dtype`. */
enum {
    BAG_F32,
    BAG_F16,
    BAG_BF16,
    BAG_U8,
    BAG_U8_FUSED,
    BAG_TYPE_COUNT,
};

/* Every case has these tensors. `weights` and `scale_bias` follow where it has them. */
enum {
    BAG_TABLE,
    BAG_INDICES,
    BAG_OFFSETS,
    BAG_OUT,
    BAG_WEIGHTS,
};

enum {
    BAG_PAIR_BYTES = 2 * sizeof(float), /* a scale and a bias */
    BAG_SPOILT_ROUNDS = 4,
};

typedef struct bag_terms {
    int64_t rows, dim, bags, total, longest;
    int64_t width; /* of a stored row, in the table's elements */
    int64_t weight_count;
    kb_dtype type, index_type;
    kb_bag_weights weighting;
    int scale_bias; /* the tensor's place, or -1 */
    bool fused, mean, random_lengths, zipf;
} bag_terms;

bag_terms kb_bag_terms_of(const kb_value *values);

/* An element of `indices` or `offsets`. */
static inline int64_t bag_whole_at(const bag_terms *t, const void *array, int64_t at) {
    return t->index_type == KB_S32 ? ((const int32_t *)array)[at] : ((const int64_t *)array)[at];
}

/* Where a u8 row's scale and bias lie among the dense tensors, at any alignment. */
static inline char *bag_pair_of(const bag_terms *t, const void *const *dense, int64_t row) {
    return t->fused ? (char *)dense[BAG_TABLE] + row * t->width + t->dim
                    : (char *)dense[t->scale_bias] + row * BAG_PAIR_BYTES;
}

void kb_bag_set_whole(const bag_terms *t, void *array, int64_t at, int64_t value);
void kb_bag_draw_offsets(const bag_terms *t, void *offsets, kb_random *random);
/* Makes the first bag, the last and one between them empty, as far as the others have room. */
void kb_bag_empty_some(const bag_terms *t, void *offsets, kb_random *random);
void kb_bag_draw_indices(const bag_terms *t, void *indices, kb_random *random);
/* Puts one index outside the table. */
void kb_bag_spoil_index(const bag_terms *t, int round, void *indices, kb_random *random);
bool kb_bag_accepts(const kb_value *values, const void *const *dense, char *why, size_t why_size);

bool kb_bag_fill(const kb_fill_job *job);
void kb_bag_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink);

#endif
