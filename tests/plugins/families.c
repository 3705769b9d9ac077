/* Families that lean on the defaults, each with a right variant and some wrong ones. */
#include <stdio.h>

#include "kbench/family.h"

typedef enum bug {
    NONE,
    DROPS_TAIL,
    OVERREADS,
    OVERWRITES,
    SATURATES,
    LOSES_NAN,
    FLUSHES,
    TRUSTS_INDEX,
} bug;

static const bug bugs[] = {NONE,      DROPS_TAIL, OVERREADS, OVERWRITES,
                           SATURATES, LOSES_NAN,  FLUSHES,   TRUSTS_INDEX};
static const kb_field length[] = {{"n", KB_FIELD_INT, .help = "elements"}};

/* dot8: u8 by s8, into a single s32. */
static int describe_dot(const kb_value *values, kb_tensor *tensors) {
    tensors[0] = (kb_tensor){"a", KB_U8, KB_READ, 1, .shape = {values[0].whole}};
    tensors[1] = (kb_tensor){"b", KB_S8, KB_READ, 1, .shape = {values[0].whole}};
    tensors[2] = (kb_tensor){"sum", KB_S32, KB_WRITE, .rank = 0};
    return 3;
}

static void solve_dot(const kb_reference_job *job) {
    double sum = 0;
    for (int64_t i = 0; i < job->values[0].whole; i++) {
        sum += ((const uint8_t *)job->dense[0])[i] * ((const int8_t *)job->dense[1])[i];
    }
    job->expected[2].value[0] = sum;
}

static int run_dot(const void *problem, void *state) {
    const kb_arguments *p = problem;
    const bug planted = *(const bug *)state;
    const int64_t n = p->values[0].whole, end = planted == DROPS_TAIL ? n - n % 16 : n;
    const volatile uint8_t *a = p->data[0];
    const int8_t *b = p->data[1];
    uint32_t sum = 0;
    for (int64_t i = 0; i < end; i += 2) {
        const int64_t pair = a[i] * b[i] + (i + 1 < end ? a[i + 1] * b[i + 1] : 0);
        sum += (uint32_t)(planted == SATURATES ? kb_max(kb_min(pair, 64000), -64000) : pair);
    }
    *(int32_t *)p->data[2] = (int32_t)sum + (planted == OVERREADS && n % 4 ? a[n] * 0 : 0);
    return KB_OK;
}

/* grey: with a problem struct of its own, a stride, and a required word. */
typedef struct image {
    int64_t height, width, from_stride, to_stride;
    const uint8_t *from;
    uint8_t *to;
    int64_t red;
} image;

static kb_value three_widths(const kb_value *values) {
    return (kb_value){.whole = 3 * kb_min(values[2].whole, INT32_MAX)};
}

static const char *const orders[] = {"rgb", "bgr", NULL};
static const kb_field image_fields[] = {
    {"order", KB_FIELD_WORD, .words = orders},
    {"height", KB_FIELD_INT, .max = 50},
    {"width", KB_FIELD_INT, .min = 1},
    {"stride", KB_FIELD_INT, "tight", three_widths, .role = KB_STRIDE},
};

static int describe_grey(const kb_value *v, kb_tensor *tensors) {
    tensors[0] = (kb_tensor){"rgb", KB_U8, KB_READ, 3, {v[1].whole, v[2].whole, 3}, .strides = {v[3].whole}};
    tensors[1] = (kb_tensor){"grey", KB_U8, KB_WRITE, 2, .shape = {v[1].whole, v[2].whole}};
    return 2;
}

static void solve_grey(const kb_reference_job *job) {
    const int64_t red = 2 * job->values[0].whole;
    for (int64_t i = 0; i < job->values[1].whole * job->values[2].whole; i++) {
        const uint8_t *pixel = (const uint8_t *)job->dense[0] + 3 * i;
        job->expected[1].value[i] = 0.299 * pixel[red] + 0.587 * pixel[1] + 0.114 * pixel[2 - red];
        job->expected[1].bound[i] = 1;
    }
}

static void bind_grey(const kb_value *v, const kb_tensor *tensors, void *const *data, int threads,
                      void *problem) {
    (void)threads;
    *(image *)problem = (image){v[1].whole, v[2].whole, tensors[0].strides[0], tensors[1].strides[0],
                                data[0],    data[1],    2 * v[0].whole};
}

static int run_grey(const void *problem, void *state) {
    const image *p = problem;
    const bug planted = *(const bug *)state;
    const int64_t end = planted == DROPS_TAIL && p->width > 16 ? p->width - p->width % 16 : p->width;
    for (int64_t row = 0; row < p->height; row++) {
        for (int64_t i = 0; i < end; i++) {
            const uint8_t *pixel = p->from + row * p->from_stride + 3 * i;
            p->to[row * p->to_stride + i] =
                (77 * pixel[p->red] + 150 * pixel[1] + 29 * pixel[2 - p->red] + 128) >> 8;
        }
    }
    if (planted == OVERWRITES && p->height && p->width % 2) {
        p->to[p->height * p->to_stride] = 0;
    }
    return KB_OK;
}

/* relu: in place, with one right value, and on every float. */
static int describe_relu(const kb_value *values, kb_tensor *tensors) {
    tensors[0] = (kb_tensor){"x",
                             KB_F32,
                             KB_READ_WRITE,
                             1,
                             {values[0].whole},
                             .exact = true,
                             .least = -INFINITY,
                             .most = INFINITY};
    return 1;
}

static void solve_relu(const kb_reference_job *job) {
    const float *x = job->dense[0];
    for (int64_t i = 0; i < job->values[0].whole; i++) {
        ((float *)job->expected[0].exact)[i] = x[i] < 0 ? 0 : x[i];
    }
}

static int run_relu(const void *problem, void *state) {
    const kb_arguments *p = problem;
    const bug planted = *(const bug *)state;
    float *x = p->data[0];
    for (int64_t i = 0, n = p->values[0].whole; i < n; i++) {
        const bool lost = planted == LOSES_NAN && i >= n - n % 8 && isnan(x[i]);
        x[i] = lost || x[i] < (planted == FLUSHES ? FLT_MIN : 0) ? 0 : x[i];
    }
    return KB_OK;
}

/* lookup: no field at all, a range of indices, and a fill that adds an invalid one to the standard values. */
enum {
    ENTRIES = 10,
    LOOKUPS = 7
};

static int describe_lookup(const kb_value *values, kb_tensor *tensors) {
    (void)values;
    tensors[0] = (kb_tensor){"table", KB_F16, KB_READ, 1, {ENTRIES}, .least = 0.1, .most = 0.7};
    tensors[1] = (kb_tensor){"at", KB_S64, KB_READ, 1, {LOOKUPS}, .most = ENTRIES - 1};
    tensors[2] = (kb_tensor){"out", KB_F64, KB_WRITE, 1, .shape = {LOOKUPS}};
    return 3;
}

static bool accepts_lookup(const kb_value *values, const void *const *dense, char *why, size_t why_size) {
    (void)values;
    snprintf(why, why_size, "a value is out of range");
    for (int i = 0; i < LOOKUPS; i++) {
        const double entry = kb_element_get(KB_F16, dense[0], i);
        if ((uint64_t)((const int64_t *)dense[1])[i] >= ENTRIES || !(entry >= 0.1 && entry <= 0.7)) {
            return false;
        }
    }
    return true;
}

static bool fill_lookup(const kb_fill_job *job) {
    if (job->kind != KB_FILL_INVALID) {
        return job->standard(job);
    }
    kb_fill_whole(KB_S64, job->dense[1], LOOKUPS, ENTRIES, ENTRIES, job->random);
    return job->round == 0;
}

static void solve_lookup(const kb_reference_job *job) {
    for (int i = 0; i < LOOKUPS; i++) {
        job->expected[2].value[i] =
            kb_element_get(KB_F16, job->dense[0], ((const int64_t *)job->dense[1])[i]);
        job->expected[2].bound[i] = 0;
    }
}

static int run_lookup(const void *problem, void *state) {
    const kb_arguments *p = problem;
    for (int i = 0; i < LOOKUPS; i++) {
        const int64_t at = ((const int64_t *)p->data[1])[i];
        if (at >= ENTRIES && *(const bug *)state != TRUSTS_INDEX) {
            return KB_FAILED;
        }
        ((double *)p->data[2])[i] = kb_element_get(KB_F16, p->data[0], at);
    }
    return KB_OK;
}

static const kb_family families[] = {
    {"dot8", NULL, length, 1, describe_dot, .reference = solve_dot},
    {"grey", NULL, image_fields, 4, describe_grey, solve_grey, .problem_size = sizeof(image),
     .bind = bind_grey},
    {"relu", NULL, length, 1, describe_relu, .reference = solve_relu},
    {"lookup", .describe = describe_lookup, solve_lookup, .accepts = accepts_lookup, fill_lookup},
};
KB_FAMILIES(families)

#define VARIANT(family, name, function, planted) \
    { family, name, NULL, sizeof(kb_arguments), function, .context = (void *)&bugs[planted] }

static const kb_variant variants[] = {
    VARIANT("dot8", "right", run_dot, NONE),
    VARIANT("dot8", "drops_tail", run_dot, DROPS_TAIL),
    VARIANT("dot8", "overreads", run_dot, OVERREADS),
    VARIANT("dot8", "saturates", run_dot, SATURATES),
    VARIANT("grey", "right", run_grey, NONE),
    VARIANT("grey", "drops_tail", run_grey, DROPS_TAIL),
    VARIANT("grey", "overwrites", run_grey, OVERWRITES),
    VARIANT("relu", "right", run_relu, NONE),
    VARIANT("relu", "loses_nan", run_relu, LOSES_NAN),
    VARIANT("relu", "flushes", run_relu, FLUSHES),
    VARIANT("lookup", "right", run_lookup, NONE),
    VARIANT("lookup", "trusts_index", run_lookup, TRUSTS_INDEX),
};
KB_PLUGIN(variants)
