/* A family of your own, and a kernel for it. docs/families.md explains each part. */
#include <kbench/family.h>

enum { ROWS, COLS, STRIDE, EPS }; /* the fields */
enum { X, GAIN, Y };              /* the tensors */

static kb_value tight(const kb_value *values) { return values[COLS]; }

static const kb_field fields[] = {
    [ROWS] = {"rows", KB_FIELD_INT, .help = "rows, each normalised by itself"},
    [COLS] = {"cols", KB_FIELD_INT, .help = "elements in a row"},
    [STRIDE] = {"stride", KB_FIELD_INT, "tight", tight, .role = KB_STRIDE, .help = "between rows of x and y"},
    [EPS] = {"eps", KB_FIELD_REAL, "1e-5", .edge_values = "1e-5 0.25", .help = "added to the mean square"},
};

static int describe(const kb_value *values, kb_tensor *tensors) {
    const int64_t rows = values[ROWS].whole, cols = values[COLS].whole, stride = values[STRIDE].whole;
    tensors[X] = (kb_tensor){"x", KB_F32, KB_READ, 2, {rows, cols}, .strides = {stride}};
    tensors[GAIN] = (kb_tensor){"gain", KB_F32, KB_READ, 1, .shape = {cols}};
    tensors[Y] = (kb_tensor){"y", KB_F32, KB_WRITE, 2, {rows, cols}, .strides = {stride}};
    return 3;
}

static void count_work(const kb_value *values, kb_work *work) {
    work->operations = 4 * (double)values[ROWS].whole * (double)values[COLS].whole;
}

/* In f64, on dense arrays. The root halves the sum's relative error; 8 roundings cover the rest. */
static void reference(const kb_reference_job *job) {
    const int64_t rows = job->values[ROWS].whole, cols = job->values[COLS].whole;
    const float *x = job->dense[X], *gain = job->dense[GAIN];
    for (int64_t first = 0; first < rows * cols; first += cols) {
        kb_sum squares = {0};
        for (int64_t i = first; i < first + cols; i++) {
            kb_sum_add(&squares, (double)x[i] * x[i]);
        }
        const double total = squares.value + job->values[EPS].real * (double)cols;
        const double scale = sqrt((double)cols / total), share = kb_sum_bound(KB_F32, &squares) / total / 2;
        for (int64_t i = first; i < first + cols; i++) {
            const double y = job->expected[Y].value[i] = x[i] * scale * gain[i - first];
            job->expected[Y].bound[i] = fabs(y) * share + kb_rounding_bound(KB_F32, y, 8);
        }
    }
}

static const kb_family families[] = {{"rmsnorm", "y = x / sqrt(mean(x^2) + eps) * gain, along each row",
                                      fields, 4, describe, reference, .work = count_work}};
KB_FAMILIES(families)

/* The kernel: this compiles to AVX2 or NEON. Only it is built for the ISA, so the file needs no flag. */
#ifdef __x86_64__
#define ISA "avx2"
#define TARGET __attribute__((target("avx2,fma")))
#else
#define ISA "neon"
#define TARGET
#endif
typedef float vector __attribute__((vector_size(32), aligned(4), may_alias));

TARGET static int run(const void *problem, void *state) {
    const kb_arguments *p = problem;
    const int64_t cols = p->values[COLS].whole, body = cols - cols % 8;
    (void)state;
    for (int64_t row = 0; row < p->values[ROWS].whole; row++) {
        const float *x = (const float *)p->data[X] + row * p->strides[X][0], *gain = p->data[GAIN];
        float *y = (float *)p->data[Y] + row * p->strides[Y][0];
        vector sums = {0};
        for (int64_t i = 0; i < body; i += 8) {
            sums += *(const vector *)&x[i] * *(const vector *)&x[i];
        }
        float sum = sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
        for (int64_t i = body; i < cols; i++) {
            sum += x[i] * x[i];
        }
        const float scale = 1 / sqrtf(sum / (float)cols + (float)p->values[EPS].real);
        for (int64_t i = 0; i < body; i += 8) {
            *(vector *)&y[i] = *(const vector *)&x[i] * scale * *(const vector *)&gain[i];
        }
        for (int64_t i = body; i < cols; i++) {
            y[i] = x[i] * scale * gain[i];
        }
    }
    return KB_OK;
}

static const kb_variant variants[] = {{"rmsnorm", "simd", ISA, sizeof(kb_arguments), .run = run}};
KB_PLUGIN(variants)
