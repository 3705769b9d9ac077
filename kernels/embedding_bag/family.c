/* embedding_bag's fields, tensors, work counts and reference. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "builtins.h"
#include "definition.h"

static const char *const type_words[] = {"f32", "f16", "bf16", "u8", "u8_fused", NULL};
static const char *const index_words[] = {"s64", "s32", NULL};
static const char *const length_words[] = {"fixed", "random", NULL};
static const char *const distribution_words[] = {"uniform", "zipf", NULL};
static const char *const weight_words[] = {"none", "per_index", "positional", NULL}; /* as kb_bag_weights */
static const char *const mode_words[] = {"sum", "mean", NULL};

/* No tensor may be larger, and it leaves room to add to a length. */
#define MOST_LENGTH (INT64_C(1) << 62)

static int64_t pair_width(const kb_value *values) {
    return values[BAG_DTYPE].whole == BAG_U8_FUSED ? BAG_PAIR_BYTES : 0;
}

bag_terms kb_bag_terms_of(const kb_value *values) {
    static const kb_dtype types[BAG_TYPE_COUNT] = {KB_F32, KB_F16, KB_BF16, KB_U8, KB_U8};
    const kb_bag_weights weighting = (kb_bag_weights)values[BAG_WEIGHTING].whole;
    const bool weighted = weighting != KB_WEIGHTS_NONE;
    return (bag_terms){
        .rows = values[BAG_ROWS].whole,
        .dim = values[BAG_DIM].whole,
        .bags = values[BAG_BAGS].whole,
        .total = values[BAG_TOTAL].whole,
        .longest = values[BAG_LONGEST].whole,
        .width = values[BAG_DIM].whole + pair_width(values),
        .weight_count =
            weighted ? values[weighting == KB_WEIGHTS_PER_INDEX ? BAG_TOTAL : BAG_LONGEST].whole : 0,
        .type = types[values[BAG_DTYPE].whole],
        .index_type = values[BAG_INDEX].whole ? KB_S32 : KB_S64,
        .weighting = weighting,
        .scale_bias = values[BAG_DTYPE].whole == BAG_U8 ? BAG_WEIGHTS + weighted : -1,
        .fused = values[BAG_DTYPE].whole == BAG_U8_FUSED,
        .mean = values[BAG_MODE].whole,
        .random_lengths = values[BAG_LENGTHS].whole,
        .zipf = values[BAG_DISTRIBUTION].whole,
    };
}

/* Too large a product is then refused as a tensor's size. */
static kb_value saturated_product(int64_t first, int64_t second) {
    int64_t product = 0;
    const bool fits = !__builtin_mul_overflow(first, second, &product) && product < MOST_LENGTH;
    return (kb_value){.whole = fits ? product : MOST_LENGTH};
}

static int64_t mean_rounded_up(int64_t total, int64_t bags) {
    return bags ? total / bags + (total % bags != 0) : 0;
}

static kb_value usual_total(const kb_value *values) {
    return saturated_product(values[BAG_BAGS].whole, values[BAG_SIZE].whole);
}

static kb_value usual_longest(const kb_value *values) {
    return saturated_product(mean_rounded_up(values[BAG_TOTAL].whole, values[BAG_BAGS].whole),
                             values[BAG_LENGTHS].whole ? 2 : 1);
}

static kb_value tight_stride(const kb_value *values) {
    return (kb_value){.whole = kb_max(1, values[BAG_DIM].whole + pair_width(values))};
}

/* A file that is too short to hold the `extra` is then refused for its shape. */
static int64_t less_extra(int64_t length, int64_t extra) {
    return length < 0 ? length : length > extra ? length - extra : 0;
}

static int64_t rows_of_files(const kb_value *values, kb_input_files *files) {
    (void)values;
    return files->length(files, "table", -2);
}

static int64_t dim_of_files(const kb_value *values, kb_input_files *files) {
    return less_extra(files->length(files, "table", -1), pair_width(values));
}

static int64_t bags_of_files(const kb_value *values, kb_input_files *files) {
    (void)values;
    return less_extra(files->length(files, "offsets", -1), 1);
}

static int64_t size_of_files(const kb_value *values, kb_input_files *files) {
    const int64_t total = files->length(files, "indices", -1);
    return total < 0 ? total : mean_rounded_up(total, values[BAG_BAGS].whole);
}

/* Indices alone must fill the bags that the fields describe. */
static int64_t total_of_files(const kb_value *values, kb_input_files *files) {
    (void)values;
    return files->length(files, "offsets", -1) < 0 ? -1 : files->length(files, "indices", -1);
}

/* Given offsets may put every index in one bag, unless given weights say otherwise. */
static int64_t longest_of_files(const kb_value *values, kb_input_files *files) {
    const bool positional = values[BAG_WEIGHTING].whole == KB_WEIGHTS_POSITIONAL;
    const int64_t weights = positional ? files->length(files, "weights", -1) : -1;
    return weights < 0 && files->length(files, "offsets", -1) >= 0 ? values[BAG_TOTAL].whole : weights;
}

#define LENGTH .type = KB_FIELD_INT, .min = 0, .max = MOST_LENGTH, .role = KB_FIXED

/* No field is an axis: the table's own sweep would be five times the size of the one in sweep.c. */
static const kb_field fields[BAG_FIELD_COUNT] = {
    [BAG_DTYPE] = {"dtype", KB_FIELD_WORD, "f32", .words = type_words,
                   .help = "the table's type; a u8 row has a scale and a bias, apart or fused to its end"},
    [BAG_INDEX] = {"index", KB_FIELD_WORD, "s64", .words = index_words,
                   .help = "the type of indices and offsets"},
    [BAG_ROWS] = {"rows", LENGTH, .infer = rows_of_files, .help = "rows of the table"},
    [BAG_DIM] = {"dim", LENGTH, .infer = dim_of_files, .help = "values in a row"},
    [BAG_BAGS] = {"bags", LENGTH, .infer = bags_of_files, .help = "sums of rows to make"},
    [BAG_SIZE] = {"bag_size", LENGTH, .infer = size_of_files,
                  .help = "the mean number of rows in a bag; not needed with indices and offsets files"},
    [BAG_LENGTHS] = {"lengths", KB_FIELD_WORD, "fixed", .words = length_words,
                     .help = "bags are all alike, or from 0 to twice the mean"},
    [BAG_DISTRIBUTION] = {"distribution", KB_FIELD_WORD, "uniform", .words = distribution_words,
                          .help = "of the indices; with zipf, the k-th commonest row has weight 1/k"},
    [BAG_WEIGHTING] = {"weights", KB_FIELD_WORD, "none", .words = weight_words,
                       .help = "a factor for each index, or for each place in a bag"},
    [BAG_MODE] = {"mode", KB_FIELD_WORD, "sum", .words = mode_words,
                  .help = "mean divides each sum by its bag's length"},
    [BAG_TOTAL] = {"total", LENGTH, .fallback = "bags*bag_size", .derive = usual_total,
                   .infer = total_of_files, .help = "indices in all bags together; it overrides bag_size"},
    [BAG_LONGEST] = {"longest_bag", LENGTH, .fallback = "auto", .derive = usual_longest,
                     .infer = longest_of_files,
                     .help = "no bag is longer, and there are this many positional weights"},
    [BAG_ROW_STRIDE] = {"row_stride", KB_FIELD_INT, "tight", .derive = tight_stride, .min = 1,
                        .max = INT64_MAX, .role = KB_STRIDE, .help = "elements between rows of the table"},
};

static bool validate(const kb_value *values, char *why, size_t why_size) {
    const bag_terms t = kb_bag_terms_of(values);
    if (values[BAG_ROW_STRIDE].whole < t.width) {
        snprintf(why, why_size, "row_stride is %" PRId64 ", but each row has %" PRId64 " elements%s",
                 values[BAG_ROW_STRIDE].whole, t.width, t.fused ? ", with its scale and bias" : "");
    } else if (t.rows == 0 && t.total > 0) {
        snprintf(why, why_size, "rows is 0, so none of the %" PRId64 " indices can be valid", t.total);
    } else if (t.total > saturated_product(t.bags, t.longest).whole) {
        snprintf(why, why_size, "%" PRId64 " indices don't fit in %" PRId64 " bags of at most %" PRId64 "%s",
                 t.total, t.bags, t.longest,
                 t.weighting == KB_WEIGHTS_POSITIONAL ? ", the number of positional weights" : "");
    } else if (t.index_type == KB_S32 && (t.rows > INT32_MAX || t.total > INT32_MAX)) {
        snprintf(why, why_size, "%" PRId64 " %s are too many for index=s32, which ends at %d",
                 t.rows > INT32_MAX ? t.rows : t.total, t.rows > INT32_MAX ? "rows" : "indices", INT32_MAX);
    } else {
        return true;
    }
    return false;
}

/* Timing rotates through enough sets of indices to fetch the table twice over, or else 1 GiB of rows, which
 * is twice the largest L3. A cache then hits as often as it would on indices that never repeat. */
static int index_sets(const bag_terms *t) {
    const double most_fetched = 0x1p30, most_sets = 0x1p19, most_set_bytes = 0x1p27, line = 64;
    const double row_bytes = (double)t->width * (double)kb_dtype_size(t->type), total = (double)t->total;
    if (total == 0) {
        return 0;
    }
    /* Most of zipf's draws repeat a row. */
    const double fetched = fmin(2 * (double)t->rows * row_bytes, most_fetched) * (t->zipf ? 4 : 1);
    const double set_bytes = (total + (double)t->bags) * (double)kb_dtype_size(t->index_type);
    return (int)ceil(
        fmin(fetched / (total * fmax(row_bytes, line)), fmin(most_sets, most_set_bytes / set_bytes)));
}

static kb_tensor list_of(const char *name, kb_dtype type, int64_t length, int timing_sets) {
    return (kb_tensor){name, type, KB_READ, 1, .shape = {length}, .timing_sets = timing_sets};
}

static int describe(const kb_value *values, kb_tensor *tensors) {
    const bag_terms t = kb_bag_terms_of(values);
    const int sets = index_sets(&t);
    int count = 0;
    tensors[count++] = (kb_tensor){
        "table", t.type, KB_READ, 2, {t.rows, t.width}, {values[BAG_ROW_STRIDE].whole, 1}, .constant = true};
    tensors[count++] = list_of("indices", t.index_type, t.total, sets);
    /* Or the branch predictor would learn the lengths. */
    tensors[count++] = list_of("offsets", t.index_type, t.bags + 1, t.random_lengths ? sets : 0);
    tensors[count++] = (kb_tensor){"out", KB_F32, KB_WRITE, 2, .shape = {t.bags, t.dim}};
    if (t.weighting != KB_WEIGHTS_NONE) {
        tensors[count++] = list_of("weights", KB_F32, t.weight_count, 0);
    }
    if (t.scale_bias >= 0) {
        tensors[count++] =
            (kb_tensor){"scale_bias", KB_F32, KB_READ, 2, .shape = {t.rows, 2}, .constant = true};
    }
    return count;
}

/* A row counts each time that it is named. */
static void count_work(const kb_value *values, kb_work *work) {
    const bag_terms t = kb_bag_terms_of(values);
    const double total = (double)t.total, dim = (double)t.dim, bags = (double)t.bags;
    const double row = dim * (double)kb_dtype_size(t.type) + (t.type == KB_U8 ? BAG_PAIR_BYTES : 0);
    const double lists = (total + bags + 1) * (double)kb_dtype_size(t.index_type);
    const bool multiplies = t.type == KB_U8 || t.weighting != KB_WEIGHTS_NONE;
    /* Half of zipf's draws name one of these. */
    const double popular_rows = t.zipf ? sqrt((double)t.rows) : (double)t.rows;
    *work = (kb_work){.operations = (total * (multiplies ? 2 : 1) + (t.mean ? bags : 0)) * dim,
                      .bytes = total * row + lists + ((double)t.weight_count + bags * dim) * sizeof(float),
                      .gathered_from = total > 0 ? popular_rows * row : 0,
                      .arithmetic = KB_ARITHMETIC_F32};
}

/* The reference, in f64, and its error bound. docs/operations.md derives it. */

/* Roundings that a sum of independent zero-mean terms exceeds with probability under 1e-15, as for gemm. */
static const double ZERO_MEAN_ROUNDINGS = 18;
/* Two products and a bias in a term, then a reciprocal and a product for the mean. */
static const double OTHER_ROUNDINGS = 5;

typedef struct solver {
    bag_terms t;
    kb_fill kind;
    const void *const *dense;
    kb_expected expected;
} solver;

static int by_value(const void *first, const void *second) {
    const int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

/* How often a bag names its commonest row; or its length, which is no less, if there is no memory. */
static int64_t most_repeats(const solver *self, int64_t start, int64_t length) {
    int64_t *rows = calloc((size_t)length, sizeof *rows), most = 1;
    if (!rows) {
        return length;
    }
    for (int64_t i = 0; i < length; i++) {
        rows[i] = bag_whole_at(&self->t, self->dense[BAG_INDICES], start + i);
    }
    qsort(rows, (size_t)length, sizeof *rows, by_value);
    for (int64_t i = 1; i < length; i++) {
        most += rows[i] == rows[i - most];
    }
    free(rows);
    return most;
}

/* The bound, as a share of the sum of the terms' magnitudes. */
static double relative_bound(const solver *self, int64_t start, int64_t length) {
    double additions = (double)length;
    if (self->kind == KB_FILL_RANDOM && additions > ZERO_MEAN_ROUNDINGS) {
        additions = fmin(additions, ZERO_MEAN_ROUNDINGS * (double)most_repeats(self, start, length));
    }
    /* A kernel may add a u8 row's bias and its scaled values one after the other. */
    return expm1((additions * (self->t.type == KB_U8 ? 2 : 1) + OTHER_ROUNDINGS) * KB_F32_ROUNDOFF);
}

static double finite_magnitude(double value) {
    return isfinite(value) ? fabs(value) : 0;
}

/* Adds one row to a bag's sums, and its finite terms to their magnitudes. Returns how far off the row can be
 * for leaving f32's range on the way. */
static double add_row(const solver *self, int64_t row, double weight, double *sums, double *magnitudes) {
    const bag_terms *t = &self->t;
    float pair[2] = {1, 0};
    if (t->type == KB_U8) {
        memcpy(pair, bag_pair_of(t, self->dense, row), sizeof pair);
    }
    for (int64_t column = 0; column < t->dim; column++) {
        const double scaled =
            pair[0] * kb_element_get(t->type, self->dense[BAG_TABLE], row * t->width + column);
        sums[column] += weight * (scaled + pair[1]);
        magnitudes[column] += finite_magnitude(weight * scaled) + finite_magnitude(weight * pair[1]);
    }
    const double gain = fmax(1, finite_magnitude(weight));
    if (t->type != KB_U8) {
        return 2 * FLT_MIN;
    }
    /* weight * scale may be formed first, and overflow or be flushed. An infinite weight makes NaN of parts
     * with opposite signs, but not of their sum. */
    const double reach = gain * (UINT8_MAX * finite_magnitude(pair[0]) + finite_magnitude(pair[1]));
    return reach > FLT_MAX || isinf(weight) ? INFINITY : 2 * (UINT8_MAX + 1) * gain * FLT_MIN;
}

static void solve_bag(const solver *self, int64_t bag) {
    const bag_terms *t = &self->t;
    const int64_t start = bag_whole_at(t, self->dense[BAG_OFFSETS], bag);
    const int64_t length = bag_whole_at(t, self->dense[BAG_OFFSETS], bag + 1) - start;
    double *sums = self->expected.value + bag * t->dim, *bounds = self->expected.bound + bag * t->dim;
    memset(sums, 0, (size_t)t->dim * sizeof *sums);
    memset(bounds, 0, (size_t)t->dim * sizeof *bounds);
    double lost = FLT_MIN;
    for (int64_t place = 0; place < length; place++) {
        const int64_t weight_at = t->weighting == KB_WEIGHTS_PER_INDEX ? start + place : place;
        const double weight = t->weight_count ? ((const float *)self->dense[BAG_WEIGHTS])[weight_at] : 1;
        lost += add_row(self, bag_whole_at(t, self->dense[BAG_INDICES], start + place), weight, sums, bounds);
    }

    const double relative = relative_bound(self, start, length);
    const double divisor = t->mean && length ? (double)length : 1;
    for (int64_t column = 0; column < t->dim; column++) {
        const double magnitude = bounds[column];
        /* Given values may overflow in one order of summation and not in another. */
        const bool may_overflow = isinf(lost) || magnitude * (1 + relative) > FLT_MAX;
        sums[column] /= divisor;
        if (may_overflow && !isnan(sums[column])) {
            bounds[column] = INFINITY;
        } else if (self->kind == KB_FILL_EXACT || !isfinite(sums[column])) {
            bounds[column] = 0;
        } else {
            bounds[column] = relative * magnitude / divisor + lost;
        }
    }
}

static void reference(const kb_reference_job *job) {
    const solver self = {kb_bag_terms_of(job->values), job->kind, job->dense, job->expected[BAG_OUT]};
    const bool large = (double)self.t.total * (double)self.t.dim > 3e6;
#pragma omp parallel for schedule(dynamic, 16) if (large)
    for (int64_t bag = 0; bag < self.t.bags; bag++) {
        if (!*job->stop) {
            solve_bag(&self, bag);
        }
    }
}

static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem) {
    const bag_terms t = kb_bag_terms_of(values);
    *(kb_embedding_bag *)problem = (kb_embedding_bag){
        .rows = t.rows,
        .dim = t.dim,
        .bags = t.bags,
        .total = t.total,
        .row_stride = tensors[BAG_TABLE].strides[0],
        .table = data[BAG_TABLE],
        .scale_bias = t.scale_bias >= 0 ? data[t.scale_bias] : NULL,
        .indices = data[BAG_INDICES],
        .offsets = data[BAG_OFFSETS],
        .weights = t.weighting != KB_WEIGHTS_NONE ? data[BAG_WEIGHTS] : NULL,
        .out = data[BAG_OUT],
        .dtype = t.type,
        .index_type = t.index_type,
        .weighting = t.weighting,
        .threads = threads,
        .fused = t.fused,
        .mean = t.mean,
    };
}

static const kb_value_class value_classes[] = {{"table", 0, 0}, {0}};

const kb_family kb_embedding_bag_family = {
    .name = "embedding_bag",
    .summary = "sums or means of the table rows that each bag of indices names",
    .fields = fields,
    .field_count = BAG_FIELD_COUNT,
    .draw_cases = kb_bag_draw_cases,
    .validate = validate,
    .describe = describe,
    .work = count_work,
    .fill = kb_bag_fill,
    .accepts = kb_bag_accepts,
    .reference = reference,
    .problem_size = sizeof(kb_embedding_bag),
    .bind = bind,
    .value_classes = value_classes,
};
