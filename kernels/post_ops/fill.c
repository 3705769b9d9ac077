/* The values of `bias` and `scale`, chosen so that no step and no store hides what came before it. */
#include <math.h>

#include "definition.h"

/* A size here is a root mean square. Steps and stores want values of a size, or with ANY, don't care. */
#define ANY INFINITY

/* GELU bends, and its two forms differ most, within twice this of 0. */
static const double GELU_SIZE = 2;

typedef struct chain {
    const uint8_t *ops;
    int count, scales;
    int after_first_scale, after_last_scale; /* indices of steps; 0 without a scale */
    double clip_size, store_size;
} chain;

/* Half of the farther limit, so that a few values in a hundred are cut. */
static double size_within(double least, double most) {
    /* A larger limit stands for none. */
    const double far = 0x1p24,
                 reach = fmax(fabs(least) < far ? fabs(least) : 0, fabs(most) < far ? fabs(most) : 0);
    return reach > 0 ? fmax(reach / 2, 0x1p-20) : ANY;
}

static double store_size(kb_dtype out, double zero_point) {
    return kb_dtype_is_integer(out) && out != KB_S32 ? size_within(kb_round_to(out, -INFINITY) - zero_point,
                                                                   kb_round_to(out, INFINITY) - zero_point)
                                                     : ANY;
}

static chain chain_of(const kb_value *post, kb_dtype out) {
    chain self = {
        .ops = post[KB_POST_FIELD_OPS].chain,
        .clip_size = size_within(post[KB_POST_FIELD_CLIP_MIN].real, post[KB_POST_FIELD_CLIP_MAX].real),
        .store_size = store_size(out, (double)post[KB_POST_FIELD_ZERO_POINT].whole),
    };
    while (self.count < KB_MAX_CHAIN && self.ops[self.count]) {
        if (self.ops[self.count++] == KB_POST_SCALE) {
            self.after_first_scale = self.scales++ ? self.after_first_scale : self.count;
            self.after_last_scale = self.count;
        }
    }
    return self;
}

/* What the steps from `first` to the next scale want. GELU's bend would leave a narrow integer store
 * nearly empty, so the store wins unless `for_gelu` is set. */
static double wanted_from(const chain *self, int first, bool for_gelu) {
    double size = ANY, bend = ANY;
    int step = first;
    for (; step < self->count && self->ops[step] != KB_POST_SCALE; step++) {
        const int op = self->ops[step];
        size = op == KB_POST_CLIP ? self->clip_size : size;
        bend = op == KB_POST_GELU_TANH || op == KB_POST_GELU_ERF ? GELU_SIZE : bend;
    }
    if (step < self->count) {
        return fmin(size, bend);
    }
    const bool fills_store = isfinite(self->store_size) && !for_gelu;
    return fmin(fmin(size, self->store_size), fills_store ? ANY : bend);
}

double kb_post_best_sum(const kb_value *post, kb_fill kind, kb_dtype out) {
    const chain self = chain_of(post, out);
    const double size = wanted_from(&self, 0, false);
    if (kind != KB_FILL_EXACT) {
        return size;
    }
    /* Whole numbers of these sizes have a bit or two more than bf16 or f16 holds; and a scale of about 1/4
     * leaves many halves. */
    const double tied = out == KB_BF16 ? 512 : 4096;
    return fmin(fmin(size, tied), 4 * wanted_from(&self, self.after_last_scale, false));
}

static double uniform(kb_random *random, double least, double most) {
    return least + (most - least) * (double)(kb_random_next(random) >> 11) * 0x1p-53;
}

static double power_of_2_near(double value) {
    return ldexp(1, ilogb(value * M_SQRT2));
}

/* One channel's scale. Some are negative, since a positive one commutes with relu. */
static double draw_scale(const chain *self, kb_fill kind, double typical, kb_random *random) {
    const bool for_gelu = kb_random_one_in(random, 4);
    const double last = wanted_from(self, self->after_last_scale, for_gelu),
                 first = wanted_from(self, self->after_first_scale, for_gelu);
    double factor = isfinite(last)    ? pow(last / typical, 1.0 / self->scales)
                    : isfinite(first) ? first / typical
                                      : 1;
    if (kind == KB_FILL_EXACT) {
        static const double few_bits[] = {1, 0.5, 1.5, 0.75};
        /* Only a fraction makes ties. */
        factor = kb_random_next(random) & 1 ? fmin(factor, 1) : factor;
        factor = power_of_2_near(factor) * few_bits[kb_random_below(random, 4)];
    } else {
        factor *= uniform(random, 0.5, 1.5);
    }
    return kb_random_below(random, 4) ? factor : -factor;
}

/* One channel's bias: about half as large as the smallest values that it is added to. */
static double draw_bias(const chain *self, kb_fill kind, double typical, double scale, kb_random *random) {
    double size = ANY, running = typical;
    for (int step = 0; step < self->count; step++) {
        const int op = self->ops[step];
        size = op == KB_POST_BIAS ? fmin(size, running) : size;
        running = op == KB_POST_SCALE ? running * fabs(scale) : running;
        running = op == KB_POST_CLIP ? fmin(running, self->clip_size) : running;
    }
    size = fmin(fmax(size, 0x1p-100), 0x1p100);
    const double bias = uniform(random, -size, size), unit = size < 8 ? KB_POST_EXACT_UNIT : 0.5;
    return kind == KB_FILL_EXACT ? rint(bias / unit) * unit : bias;
}

/* A special takes its whole channel, so few channels get one only half of the time. */
static void plant(float *values, int64_t channels, const float *specials, int count, kb_random *random) {
    if (values && channels > 0 && (channels > 3 || kb_random_next(random) & 1)) {
        values[kb_random_tail_or_any(random, channels)] = specials[kb_random_below(random, count)];
    }
}

void kb_post_fill(const kb_value *post, kb_fill kind, int64_t channels, double typical, kb_dtype out,
                  kb_random *random, void *const *dense) {
    const chain self = chain_of(post, out);
    float *bias = kb_post_uses(post, KB_POST_BIAS) ? *dense++ : NULL, *scale = self.scales ? *dense : NULL;
    /* Sums of nothing leave only the bias. */
    if (!(typical > 0x1p-60)) {
        const double wanted = wanted_from(&self, 0, false);
        typical = isfinite(wanted) ? wanted : 1;
    }
    for (int64_t channel = 0; (bias || scale) && channel < channels; channel++) {
        const double factor = scale ? draw_scale(&self, kind, typical, random) : 1;
        if (scale) {
            scale[channel] = (float)factor;
        }
        if (bias) {
            bias[channel] = (float)draw_bias(&self, kind, typical, factor, random);
        }
    }
    if (kind == KB_FILL_SPECIAL) {
        /* Past 2^31, where a conversion that doesn't saturate gives the wrong sign. */
        static const float biases[] = {3e9F, -3e9F, INFINITY, -INFINITY, NAN},
                           scales[] = {0, 0x1p33F, -0x1p33F};
        plant(bias, channels, biases, sizeof biases / sizeof *biases, random);
        plant(scale, channels, scales, sizeof scales / sizeof *scales, random);
    }
}
