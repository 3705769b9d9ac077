/* attention's reference, in f64 and a row of scores at a time, and its error bound. docs/operations.md
 * derives the constants. */
#include <stdlib.h>

#include "definition.h"

/* One head of the cache. f32 holds its values exactly. */
typedef struct cache_head {
    float *k;                 /* dim x keys */
    float *v;                 /* keys x dim */
    double *v_largest;        /* the largest magnitude in each column */
    double k_largest, k_norm; /* of any element, and of any key */
} cache_head;

/* What the bound needs to know of one query in one head. */
typedef struct row_facts {
    double keys;
    double magnitude; /* no less than any score's sum of |scale * q * k| */
    double q_sum;     /* of |q| */
    double q_largest;
    double records;   /* how often the running maximum rises, in either direction */
    double norm;      /* of the weights */
    double rest;      /* the weights but for the largest */
    int64_t top;      /* the key that has the largest */
    double additions; /* the share of their sum that adding them in f32 may lose */
} row_facts;

static void read_head(const kb_attention *p, int64_t index, cache_head *head) {
    head->k_largest = head->k_norm = 0;
    memset(head->v_largest, 0, (size_t)p->dim * sizeof(double));
    for (int64_t key = 0; key < p->keys; key++) {
        double squares = 0;
        for (int64_t d = 0, at = (key * p->kv_heads + index) * p->dim; d < p->dim; d++, at++) {
            const double k = kb_element_get(p->dtype, p->k, at), v = kb_element_get(p->dtype, p->v, at);
            head->k[d * p->keys + key] = (float)k;
            head->v[key * p->dim + d] = (float)v;
            head->k_largest = fabs(k) > head->k_largest ? fabs(k) : head->k_largest;
            head->v_largest[d] = fabs(v) > head->v_largest[d] ? fabs(v) : head->v_largest[d];
            squares += k * k;
        }
        head->k_norm = fmax(head->k_norm, sqrt(squares));
    }
}

/* The sum of `count` rows that lie `step` apart, each times its factor. Four at a time save stores. */
static void combine(const double *factors, const float *rows, int64_t count, int64_t step, double *sum,
                    int64_t length) {
    memset(sum, 0, (size_t)length * sizeof *sum);
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const float *row = rows + i * step;
        const double a = factors[i], b = factors[i + 1], c = factors[i + 2], d = factors[i + 3];
#pragma omp simd
        for (int64_t j = 0; j < length; j++) {
            sum[j] += a * row[j] + b * row[j + step] + c * row[j + 2 * step] + d * row[j + 3 * step];
        }
    }
    for (; i < count; i++) {
        for (int64_t j = 0; j < length; j++) {
            // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the cache is set
            sum[j] += factors[i] * rows[i * step + j];
        }
    }
}

/* Turns scores into weights. */
static void weigh(double *x, int64_t count, row_facts *facts) {
    int64_t top = 0;
    double from_the_end = x[count - 1], sum = 0, squares = 0;
    for (int64_t i = 1; i < count; i++) {
        facts->records += (x[i] > x[top]) + (x[count - 1 - i] > from_the_end);
        top = x[i] > x[top] ? i : top;
        from_the_end = x[count - 1 - i] > from_the_end ? x[count - 1 - i] : from_the_end;
    }
    const double largest = x[top];
    facts->top += top;
    for (int64_t i = 0; i < count; i++) {
        /* Far lower weights would be slow denormals, and no f32 could show them. */
        x[i] = x[i] - largest > -300 ? exp(x[i] - largest) : 0;
        sum += x[i];
    }
    for (int64_t i = 0; i < count; i++) {
        x[i] /= sum;
        squares += x[i] * x[i];
        facts->rest += i == top ? 0 : x[i];
        facts->additions += x[i] < KB_F32_ROUNDOFF ? x[i] : KB_F32_ROUNDOFF;
    }
    facts->norm = sqrt(squares);
    /* Those left out count, since a large error in a score could bring them back. */
    facts->rest += (double)count * exp(-300);
}

static void bound_row(const kb_attention *p, kb_fill kind, const cache_head *head, const row_facts *f,
                      const double *out, double *bound) {
    const double u = KB_F32_ROUNDOFF, dim = (double)p->dim;
    /* What rounding to the cache's type may lose: this share, or near zero this much. */
    const double r = p->dtype == KB_F32 ? 0 : kb_roundoff(p->dtype),
                 tiny = p->dtype == KB_F16 ? 0x1p-25 : FLT_MIN;
    const bool generated = kind != KB_FILL_GIVEN, flat = f->q_sum == 0;

    const double of_products = kb_sum_rates_for(kind == KB_FILL_RANDOM, dim, u).of_products;
    const double of_score = (of_products + 9 * u + r) * f->magnitude + (dim * head->k_largest) * tiny +
                            (f->q_sum + dim) * FLT_MIN;
    const double e = expm1(of_score + 10 * u * (f->records + 1));

    /* Errors in the weights meet generated values of either sign, and so partly cancel. */
    const double spread = generated ? fmin(1, 5 * f->norm * (1 + e) * (1 + e)) : 1;
    const double underflows = 2 * (generated ? fmin(f->keys, 5 * sqrt(f->keys)) : f->keys) * tiny;
    const double of_v =
        spread * (kb_sum_rates_for(generated, f->keys, u).of_start + f->records * u) + underflows;
    const double lost = (flat && f->keys <= 1 << FLT_MANT_DIG ? 0 : f->additions) + (f->records + 2) * u;
    const double of_out = lost / fmax(1 - lost, 0) + 2 * r;

    const bool overflows =
        f->magnitude * sqrt(dim) > FLT_MAX / 4 || f->q_largest * 1.5 > kb_dtype_traits_of(p->dtype)->most;
    for (int64_t d = 0; d < p->dim; d++) {
        const double v = head->v_largest[d], size = fabs(out[d]);
        /* What a share of each weight can move: little, if one key has most and its value is small. */
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the cache is set
        const double at_top = fabs((double)head->v[f->top * p->dim + d]);
        const double reach = fmin(spread * v, (at_top + f->rest * (v - at_top)) * (1 + e) * (1 + e));
        /* Whatever its weights, the output lies among the values. */
        const double moved = fmin(e * (1 + e) * fmin(reach + size, 4 * f->rest * v), v + size);
        const double error = moved + (flat ? 0 : r) * reach + of_v * v + of_out * (size + moved) + tiny +
                             f->keys * FLT_MIN * (1 + v);
        bound[d] = overflows || v * f->keys > FLT_MAX / 2 ? INFINITY : error;
    }
}

/* `scratch` has room for a query and a score for each key. */
static void solve_row(const kb_attention *p, const kb_reference_job *job, const cache_head *head, int64_t row,
                      double *scratch) {
    const attention_sight sight = attention_sight_of(p, row / p->heads);
    const double scale = 1 / sqrt((double)p->dim);
    const kb_expected out = job->expected[ATTENTION_OUT];
    row_facts facts = {.keys = (double)sight.count, .top = sight.first};
    double *query = scratch, *weights = scratch + p->dim, squares = 0;
    for (int64_t d = 0; d < p->dim; d++) {
        const double q = p->q[row * p->dim + d];
        query[d] = q * scale;
        squares += q * q;
        facts.q_sum += fabs(q);
        facts.q_largest = fabs(q) > facts.q_largest ? fabs(q) : facts.q_largest;
    }
    facts.magnitude = scale * fmin(sqrt(squares) * head->k_norm, facts.q_sum * head->k_largest);
    combine(query, head->k + sight.first, p->dim, p->keys, weights, sight.count);
    weigh(weights, sight.count, &facts);
    combine(weights, head->v + sight.first * p->dim, sight.count, p->dim, out.value + row * p->dim, p->dim);
    bound_row(p, job->kind, head, &facts, out.value + row * p->dim, out.bound + row * p->dim);
}

/* Rows for which there is no memory get no bound, which reports say. */
static void solve_head(const kb_attention *p, const kb_reference_job *job, const cache_head *head,
                       int64_t index) {
    const int64_t group = p->heads / p->kv_heads, rows = p->queries * group;
#pragma omp parallel if (rows > 1 && (double)rows * (double)p->keys * (double)p->dim > 1 << 24)
    {
        double *scratch = head ? malloc((size_t)(p->dim + p->keys) * sizeof *scratch) : NULL;
#pragma omp for schedule(static, 4)
        for (int64_t i = 0; i < rows; i++) {
            const int64_t row = i / group * p->heads + index * group + i % group;
            if (scratch && !*job->stop) {
                solve_row(p, job, head, row, scratch);
            }
            for (int64_t at = row * p->dim; !scratch && at < (row + 1) * p->dim; at++) {
                job->expected[ATTENTION_OUT].value[at] = 0;
                job->expected[ATTENTION_OUT].bound[at] = INFINITY;
            }
        }
        free(scratch);
    }
}

void kb_attention_reference(const kb_reference_job *job) {
    kb_attention p = kb_attention_of(job->values);
    p.q = job->dense[ATTENTION_Q];
    p.k = job->dense[ATTENTION_K];
    p.v = job->dense[ATTENTION_V];
    const size_t bytes = (size_t)(p.keys * p.dim) * sizeof(float);
    cache_head head = {malloc(bytes), malloc(bytes), .v_largest = malloc((size_t)p.dim * sizeof(double))};
    const bool fits = head.k && head.v && head.v_largest;
    for (int64_t index = 0; index < p.kv_heads && !*job->stop; index++) {
        if (fits) {
            read_head(&p, index, &head);
        }
        solve_head(&p, job, fits ? &head : NULL, index);
    }
    free(head.k);
    free(head.v);
    free(head.v_largest);
}
