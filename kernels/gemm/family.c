/* gemm's fields, tensors and work counts. */
#include <inttypes.h>
#include <stdio.h>

#include "definition.h"
#include "gemm.h"

enum {
    LAYOUT_ROW,
    LAYOUT_COL
};

/* Each matrix's fields. C has no transposition field. */
static const struct {
    const char *name;
    int rows, cols, ld, transposed;
} matrices[GEMM_TENSOR_COUNT] = {
    [GEMM_A] = {"a", GEMM_M, GEMM_K, GEMM_LDA, GEMM_TRANSA},
    [GEMM_B] = {"b", GEMM_K, GEMM_N, GEMM_LDB, GEMM_TRANSB},
    [GEMM_C] = {"c", GEMM_M, GEMM_N, GEMM_LDC, -1},
};

static bool rows_are_contiguous(const kb_value *values, int matrix) {
    bool transposed = matrices[matrix].transposed >= 0 && values[matrices[matrix].transposed].whole;
    return (values[GEMM_LAYOUT].whole == LAYOUT_ROW) != transposed;
}

static int64_t at_least_one(int64_t length) {
    return length > 1 ? length : 1;
}

static kb_value tight_ld(const kb_value *values, int matrix) {
    int inner = rows_are_contiguous(values, matrix) ? matrices[matrix].cols : matrices[matrix].rows;
    return (kb_value){.whole = at_least_one(values[inner].whole)};
}

/* How many stored lines, each `ld` long, one matrix takes. */
static int64_t stored_lines(const kb_value *values, int matrix) {
    int outer = rows_are_contiguous(values, matrix) ? matrices[matrix].rows : matrices[matrix].cols;
    return at_least_one(values[outer].whole);
}

static kb_value tight_lda(const kb_value *values) {
    return tight_ld(values, GEMM_A);
}

static kb_value tight_ldb(const kb_value *values) {
    return tight_ld(values, GEMM_B);
}

static kb_value tight_ldc(const kb_value *values) {
    return tight_ld(values, GEMM_C);
}

static const char *const type_words[] = {"f32", NULL};
static const char *const layout_words[] = {"row", "col", NULL};

#define LENGTH .type = KB_FIELD_INT, .min = 0, .max = INT64_MAX, .role = KB_AXIS
#define LEADING .type = KB_FIELD_INT, .min = 1, .max = INT64_MAX, .role = KB_STRIDE, .fallback = "tight"
#define FLAG .type = KB_FIELD_BOOL, .fallback = "false"

static const kb_field fields[GEMM_FIELD_COUNT] = {
    [GEMM_DTYPE] = {"dtype", KB_FIELD_WORD, "f32", .words = type_words, .help = "the type of A and B"},
    [GEMM_OUT] = {"out", KB_FIELD_WORD, "f32", .words = type_words, .help = "the type of C"},
    [GEMM_M] = {"m", LENGTH, .longest_edge = 1 << 14, .help = "rows of A and C"},
    [GEMM_N] = {"n", LENGTH, .longest_edge = 1 << 14, .help = "columns of B and C"},
    [GEMM_K] = {"k", LENGTH, .longest_edge = 1 << 14, .help = "columns of A and rows of B"},
    [GEMM_BATCH] = {"batch", KB_FIELD_INT, "1", .min = 0, .max = INT64_MAX, .edge_values = "1 2 3",
                    .help = "independent products, stored one after another"},
    [GEMM_LAYOUT] = {"layout", KB_FIELD_WORD, "row", .words = layout_words,
                     .help = "row-major or column-major storage"},
    [GEMM_TRANSA] = {"transa", FLAG, .help = "A is stored transposed"},
    [GEMM_TRANSB] = {"transb", FLAG, .help = "B is stored transposed"},
    [GEMM_LDA] = {"lda", LEADING, .derive = tight_lda, .help = "elements between stored lines of A"},
    [GEMM_LDB] = {"ldb", LEADING, .derive = tight_ldb, .help = "elements between stored lines of B"},
    [GEMM_LDC] = {"ldc", LEADING, .derive = tight_ldc, .help = "elements between stored lines of C"},
    [GEMM_ALPHA] = {"alpha", KB_FIELD_REAL, "1", .edge_values = "1 0 -1 2 0.75 -0.3",
                    .help = "scales A*B; with 0, A and B are not read"},
    [GEMM_BETA] = {"beta", KB_FIELD_REAL, "0", .edge_values = "0 1 -1 2 0.5 -1.3",
                   .help = "scales the old C; with 0, it is not read"},
    [GEMM_PACKED] = {"packed", FLAG,
                     .help = "B is constant, so a kernel may pack it before the clock starts"},
};

static const char *const edge_cases[] = {
    "m=5,n=7,k=3,batch=0",
    "m=9,n=17,k=5,batch=37,threads=2",
    "m=33,n=47,k=65,batch=7,threads=3,packed=true",
    "m=1,n=1,k=70001",
    "m=1,n=70001,k=2",
    "m=70001,n=1,k=2",
    NULL,
};

static bool validate(const kb_value *values, char *why, size_t why_size) {
    for (int matrix = 0; matrix < GEMM_TENSOR_COUNT; matrix++) {
        const char *ld_name = fields[matrices[matrix].ld].name;
        int64_t ld = values[matrices[matrix].ld].whole;
        int64_t tight = tight_ld(values, matrix).whole;
        int64_t batch_stride = 0;
        if (ld < tight) {
            snprintf(why, why_size, "%s is %" PRId64 ", but each stored line of %s has %" PRId64 " elements",
                     ld_name, ld, matrices[matrix].name, tight);
            return false;
        }
        if (__builtin_mul_overflow(ld, stored_lines(values, matrix), &batch_stride)) {
            snprintf(why, why_size, "the size of tensor %s overflows 64 bits", matrices[matrix].name);
            return false;
        }
    }
    return true;
}

static int describe(const kb_value *values, kb_tensor *tensors) {
    for (int matrix = 0; matrix < GEMM_TENSOR_COUNT; matrix++) {
        int64_t ld = values[matrices[matrix].ld].whole;
        bool by_rows = rows_are_contiguous(values, matrix);
        kb_tensor tensor = {.name = matrices[matrix].name, .type = KB_F32, .access = KB_READ};
        if (values[GEMM_BATCH].whole != 1) {
            tensor.shape[tensor.rank] = values[GEMM_BATCH].whole;
            tensor.strides[tensor.rank++] = ld * stored_lines(values, matrix);
        }
        tensor.shape[tensor.rank] = values[matrices[matrix].rows].whole;
        tensor.strides[tensor.rank++] = by_rows ? ld : 1;
        tensor.shape[tensor.rank] = values[matrices[matrix].cols].whole;
        tensor.strides[tensor.rank++] = by_rows ? 1 : ld;
        tensors[matrix] = tensor;
    }
    tensors[GEMM_B].constant = values[GEMM_PACKED].whole;
    tensors[GEMM_C].access = values[GEMM_BETA].real == 0 ? KB_WRITE : KB_READ_WRITE;
    return GEMM_TENSOR_COUNT;
}

static kb_work work(const kb_value *values) {
    gemm_terms terms = gemm_terms_of(values);
    double m = (double)terms.m, n = (double)terms.n, batch = (double)terms.batch;
    double k = terms.alpha == 0 ? 0 : (double)terms.k;
    double elements = m * k + k * n + m * n * (terms.beta == 0 ? 1 : 2);
    return (kb_work){.operations = 2 * batch * m * n * k, .bytes = batch * elements * sizeof(float)};
}

static int64_t leading_stride(const kb_value *values, const kb_tensor *tensors, int matrix) {
    return tensors[matrix].strides[tensors[matrix].rank - (rows_are_contiguous(values, matrix) ? 2 : 1)];
}

static int64_t batch_stride(const kb_tensor *tensor) {
    return tensor->rank == 3 ? tensor->strides[0] : 0;
}

static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem) {
    gemm_terms terms = gemm_terms_of(values);
    *(kb_gemm *)problem = (kb_gemm){
        .m = terms.m,
        .n = terms.n,
        .k = terms.k,
        .batch = terms.batch,
        .a = data[GEMM_A],
        .b = data[GEMM_B],
        .c = data[GEMM_C],
        .lda = leading_stride(values, tensors, GEMM_A),
        .ldb = leading_stride(values, tensors, GEMM_B),
        .ldc = leading_stride(values, tensors, GEMM_C),
        .batch_stride_a = batch_stride(&tensors[GEMM_A]),
        .batch_stride_b = batch_stride(&tensors[GEMM_B]),
        .batch_stride_c = batch_stride(&tensors[GEMM_C]),
        .alpha = (float)terms.alpha,
        .beta = (float)terms.beta,
        .threads = threads,
        .col_major = values[GEMM_LAYOUT].whole == LAYOUT_COL,
        .transa = values[GEMM_TRANSA].whole,
        .transb = values[GEMM_TRANSB].whole,
        .packed = values[GEMM_PACKED].whole,
    };
}

const kb_family kb_gemm_family = {
    .name = "gemm",
    .summary = "matrix multiplication: C = alpha*A*B + beta*C",
    .fields = fields,
    .field_count = GEMM_FIELD_COUNT,
    .edge_cases = edge_cases,
    .validate = validate,
    .describe = describe,
    .work = work,
    .fill = kb_gemm_fill,
    .reference = kb_gemm_reference,
    .problem_size = sizeof(kb_gemm),
    .bind = bind,
};
