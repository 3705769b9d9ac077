/* attention's inputs. An ordinary row averages many values, so one key more or less hardly shows. The other
 * rounds each make one kind of fault large. In all, v is uniform about zero, as the bound assumes. */
#include "definition.h"

typedef struct inputs {
    kb_attention p;
    float *q;
    void *k, *v;
    int64_t rows, cached; /* heads of q, and elements of k */
    kb_random *random;
} inputs;

/* Each round starts from ordinary inputs. */
typedef void pattern(const inputs *in);

static double either_sign(const inputs *in, double value) {
    return kb_random_next(in->random) & 1 ? value : -value;
}

/* Keys are signs, and each query is a multiple of one, whose score so towers over the rest. */
static void aim(const inputs *in, float gain, bool at_any) {
    const kb_attention *p = &in->p;
    for (int64_t i = 0; i < in->cached; i++) {
        kb_element_set(p->dtype, in->k, i, either_sign(in, 1));
    }
    for (int64_t row = 0; row < in->rows; row++) {
        const attention_sight sight =
            at_any ? (attention_sight){0, p->keys} : attention_sight_of(p, row / p->heads);
        const int64_t key =
            sight.first +
            (kb_random_one_in(in->random, 5) ? 0 : kb_random_tail_or_any(in->random, sight.count));
        const int64_t at = (key * p->kv_heads + row % p->heads / (p->heads / p->kv_heads)) * p->dim;
        for (int64_t d = 0; d < p->dim; d++) {
            in->q[row * p->dim + d] = gain * (float)kb_element_get(p->dtype, in->k, at + d);
        }
    }
}

/* The output is one key's value, often the first or last that is seen. */
static void picked(const inputs *in) {
    aim(in, 256, false);
}

/* Masked scores exceed the others by more than a mask that adds -10000 takes off. */
static void towering(const inputs *in) {
    aim(in, 16384, true);
}

/* All weights are equal and exact, so one key too many or too few shows among thousands. */
static void flat(const inputs *in) {
    memset(in->q, 0, (size_t)(in->rows * in->p.dim) * sizeof *in->q);
}

/* Each score is one product, and has a tight bound in any type. A column below 0 stands for any. */
static void keep_one_column(const inputs *in, int64_t column, double gain) {
    flat(in);
    for (int64_t row = 0; row < in->rows; row++) {
        const int64_t d = column < 0 ? kb_random_tail_or_any(in->random, in->p.dim) : column;
        const double size = gain * (1 + (double)kb_random_below(in->random, 1 << 24) / (1 << 26));
        in->q[row * in->p.dim + d] = (float)either_sign(in, fmin(size * sqrt((double)in->p.dim), 16384));
    }
}

static void sparse(const inputs *in) {
    keep_one_column(in, -1, 3);
}

/* Scores run from `from` to `to` along the keys, or in half of the rows from -from to -to. */
static void slope(const inputs *in, double from, double to) {
    keep_one_column(in, 0, fabs(to));
    for (int64_t i = 0; i < in->p.keys * in->p.kv_heads; i++) {
        const double score = from + (to - from) * (double)(i + 1) / (double)(in->p.keys * in->p.kv_heads);
        kb_element_set(in->p.dtype, in->k, i * in->p.dim, score / fabs(to));
    }
}

/* Every block of keys raises the maximum, and what came before still counts. */
static void rising(const inputs *in) {
    slope(in, -3, 3);
}

/* Far from 0, where exp needs the maximum taken off, and a maximum that starts at 0 is wrong. */
static void shifted(const inputs *in) {
    slope(in, 120, 130);
}

/* Half of the values are denormal in f16. Exact weights keep the bound below them. */
static void faint(const inputs *in) {
    flat(in);
    kb_fill_uniform(in->p.dtype, in->v, in->cached, 0x1p-13, in->random);
}

static pattern *const exact_rounds[] = {picked, flat};
static pattern *const special_rounds[] = {sparse, rising, shifted, towering, faint};

bool kb_attention_fill(const kb_fill_job *job) {
    const size_t round = (size_t)job->round;
    pattern *alter = NULL;
    if (job->kind == KB_FILL_EXACT && round < sizeof exact_rounds / sizeof *exact_rounds) {
        alter = exact_rounds[round];
    } else if (job->kind == KB_FILL_SPECIAL && round < sizeof special_rounds / sizeof *special_rounds) {
        alter = special_rounds[round];
    } else if (job->kind != KB_FILL_RANDOM || round > 0) {
        return false;
    }
    const kb_attention p = kb_attention_of(job->values);
    const inputs in = {p,
                       job->dense[ATTENTION_Q],
                       job->dense[ATTENTION_K],
                       job->dense[ATTENTION_V],
                       p.queries * p.heads,
                       p.keys * p.kv_heads * p.dim,
                       job->random};
    /* Scores have a deviation of 1. */
    kb_fill_uniform_f32(in.q, in.rows * p.dim, 3, job->random);
    kb_fill_uniform(p.dtype, in.k, in.cached, 1, job->random);
    kb_fill_uniform(p.dtype, in.v, in.cached, 1, job->random);
    if (alter) {
        alter(&in);
    }
    return true;
}
