/* The inputs of a family that has no `fill`. */
#include "base/memory.h"
#include "family/calls.h"
#include "tensor/layout.h"

/* Squares of values this small are near the usual epsilons, and exp overflows f32 on values this large. No
 * product of a few of either leaves f32's range, so a right kernel needs no precautions for them. */
static const double SMALL = 0x1p-10, LARGE = 100;

typedef struct range {
    double least, most;
} range;

/* A tensor as an array of real numbers. */
typedef struct operand {
    kb_dtype type;
    void *values;
    int64_t count, row;
    bool is_integer;
    bool is_ranged; /* by the family */
    range ends;     /* of the values that it may hold; for a float with no range, of the ordinary ones */
    range ordinary;
} operand;

typedef struct operands {
    operand items[KB_MAX_TENSORS];
    int count, floats, integers;
    bool writes_floats;
    kb_random *random;
} operands;

static range overlap(range a, range b) {
    return (range){fmax(a.least, b.least), fmin(a.most, b.most)};
}

static range integer_ends(const kb_tensor *tensor, bool is_ranged) {
    /* An s64 must survive as a double, and so must a sum of many. */
    const kb_dtype_traits *traits = kb_dtype_traits_of(tensor->type);
    const double widest = is_ranged ? 0x1p53 : 0x1p36;
    const range held = overlap((range){traits->least, traits->most}, (range){-widest, widest});
    return is_ranged ? overlap(held, (range){ceil(tensor->least), floor(tensor->most)}) : held;
}

/* The nearest value of the type that is no further out than `end`. `inward` is 1 or -1. */
static double float_end(kb_dtype type, double end, double inward) {
    const double most = kb_dtype_traits_of(type)->most;
    const double held = isinf(end) ? end : kb_round_to(type, fmin(fmax(end, -most), most));
    return (end - held) * inward > 0 ? held + inward * kb_spacing_at(type, held) : held;
}

static operand operand_of(const kb_tensor *tensor, void *values) {
    const int64_t parts = kb_dtype_is_complex(tensor->type) ? 2 : 1;
    operand self = {
        .type = kb_dtype_part(tensor->type),
        .values = values,
        .count = values ? parts * kb_tensor_elements(tensor) : 0,
        .row = tensor->rank > 1 ? parts * tensor->shape[tensor->rank - 1] : 0,
        .is_integer = kb_dtype_is_integer(tensor->type),
        .is_ranged = tensor->least != 0 || tensor->most != 0,
        .ends = {-1, 1},
    };
    if (self.is_integer) {
        self.ends = integer_ends(tensor, self.is_ranged);
        self.ordinary = self.is_ranged ? self.ends : overlap(self.ends, (range){INT16_MIN, INT16_MAX});
        return self;
    }
    if (self.is_ranged) {
        self.ends = (range){float_end(self.type, tensor->least, 1), float_end(self.type, tensor->most, -1)};
    }
    self.ordinary = (range){isinf(self.ends.least) ? fmin(self.ends.most, 1) - 2 : self.ends.least,
                            isinf(self.ends.most) ? fmax(self.ends.least, -1) + 2 : self.ends.most};
    return self;
}

static void set(const operand *self, int64_t index, double value) {
    if (self->type == KB_F32) {
        ((float *)self->values)[index] = (float)value;
    } else {
        kb_element_set(self->type, self->values, index, value);
    }
}

static bool may_hold(const operand *self, double value) {
    return (!self->is_ranged && !self->is_integer) || (value >= self->ends.least && value <= self->ends.most);
}

static bool is_open(const operand *self) {
    return isinf(self->ends.least) || isinf(self->ends.most);
}

static void draw(const operand *self, range from, bool whole, kb_random *random) {
    const uint64_t stream = kb_random_next(random);
    for (int64_t i = 0; i < self->count; i++) {
        const double share = (double)(int64_t)(kb_random_at(stream, (uint64_t)i) >> 11) * 0x1p-53;
        set(self, i,
            whole ? from.least + (double)(int64_t)(share * (from.most - from.least + 1))
                  : from.least * (1 - share) + from.most * share);
    }
}

static bool fill_ordinary(const operands *all) {
    for (int i = 0; i < all->count; i++) {
        draw(&all->items[i], all->items[i].ordinary, all->items[i].is_integer, all->random);
    }
    return true;
}

/* Sums of products of up to three such numbers stay within 2^24. Integers with a range may be indices. */
static bool fill_whole(const operands *all) {
    for (int i = 0; i < all->count; i++) {
        const operand *self = &all->items[i];
        const double limit = self->count <= 1 << 18 ? 3 : 1;
        range from = {-limit, limit};
        if (self->is_ranged || self->is_integer) {
            from = self->is_integer && self->is_ranged ? self->ends : overlap(from, self->ends);
        }
        from = (range){ceil(from.least), floor(from.most)};
        if (from.least > from.most) {
            return false;
        }
        draw(self, from, true, all->random);
    }
    return all->floats > 0;
}

/* One element in four, and the last, gets one of these values, as far as it may hold them. */
static void sprinkle(const operand *self, const double *values, size_t count, kb_random *random) {
    for (int64_t i = 0; i < self->count; i++) {
        if (kb_random_one_in(random, 4) || i == self->count - 1) {
            const double value = values[kb_random_below(random, (int64_t)count)];
            if (may_hold(self, value)) {
                set(self, i, value);
            }
        }
    }
}

/* Each of these alters ordinary values, and is false if it has no such `step`. */
typedef bool pattern(const operands *all, int step);

static bool with_zeros_and_ends(const operands *all, int step) {
    for (int i = 0; i < all->count && step == 0; i++) {
        const operand *self = &all->items[i];
        const range ends = self->is_integer ? self->ends : self->ordinary;
        const double values[] = {0.0, -0.0, ends.least, ends.most};
        sprinkle(self, values, KB_COUNT(values), all->random);
        for (int64_t at = 0; at < self->row && self->count > self->row && may_hold(self, 0); at++) {
            set(self, at, 0);
        }
    }
    return step == 0;
}

/* Where saturating arithmetic shows. Bit 0 of the step picks the end for every other integer tensor, and
 * bit 1 for the rest. */
static bool all_at_an_end(const operands *all, int step) {
    const int steps = all->integers > 1 ? 4 : 2 * all->integers;
    for (int i = 0, place = 0; i < all->count && step < steps; i++) {
        const operand *self = &all->items[i];
        if (self->is_integer) {
            const double end = step >> place++ % 2 & 1 ? self->ends.most : self->ends.least;
            draw(self, (range){end, end}, true, all->random);
        }
    }
    return step < steps;
}

static bool scaled(const operands *all, int step) {
    bool any = false;
    for (int i = 0; i < all->count && step < 2; i++) {
        const operand *self = &all->items[i];
        const double size = step ? LARGE : SMALL;
        const range from = self->is_ranged ? overlap(self->ends, (range){-size, size}) : (range){-size, size};
        if (!self->is_integer && from.least < from.most) {
            draw(self, from, false, all->random);
            any = true;
        }
    }
    return any;
}

/* One at a time, or one NaN would hide the loss of another: in each tensor's last element, then in any. An
 * integer can't show one, and converting one is undefined. */
static bool with_nan(const operands *all, int step) {
    for (int i = 0, place = 0; i < all->count && all->writes_floats; i++) {
        const operand *self = &all->items[i];
        if (!self->is_integer && self->count && (!self->is_ranged || is_open(self)) && place++ == step / 2) {
            set(self, step % 2 ? kb_random_below(all->random, self->count) : self->count - 1, NAN);
            return true;
        }
    }
    return false;
}

/* Only on request: right kernels differ on these wherever they take a difference, a square or a reciprocal.
 */
static bool with_extremes(const operands *all, int step) {
    bool any = false;
    for (int i = 0; i < all->count && step == 0; i++) {
        const operand *self = &all->items[i];
        const double most = kb_dtype_traits_of(self->type)->most;
        const double normal = kb_dtype_traits_of(self->type)->least_normal;
        const double values[] = {INFINITY, -INFINITY, most, -most, normal, -normal, normal / 4, -normal / 4};
        if (is_open(self)) {
            sprinkle(self, values, KB_COUNT(values), all->random);
            any = true;
        }
    }
    return any;
}

static bool has_step(const operands *all, pattern *alter, int step) {
    /* On arrays of one element or none, since only the answer counts. */
    double scratch = 0;
    operands dry = *all;
    dry.random = &(kb_random){0};
    for (int i = 0; i < dry.count; i++) {
        dry.items[i].values = &scratch;
        dry.items[i].count = kb_min(dry.items[i].count, 1);
    }
    return alter(&dry, step);
}

static bool fill_special(const operands *all, int round) {
    /* Finite values come first, so that a kernel's weakness for NaN hides nothing else. */
    static pattern *const patterns[] = {with_zeros_and_ends, all_at_an_end, scaled, with_nan, with_extremes};
    for (size_t i = 0; i < KB_COUNT(patterns); i++) {
        for (int step = 0; step < 2 * KB_MAX_TENSORS; step++) {
            if (has_step(all, patterns[i], step) && round-- == 0) {
                return fill_ordinary(all) && patterns[i](all, step);
            }
        }
    }
    return false;
}

bool kb_fill_standard(const kb_tensor *tensors, int count, const kb_fill_job *job) {
    operands all = {.random = job->random};
    int64_t elements = 0;
    for (int i = 0; i < count; i++) {
        const bool is_integer = kb_dtype_is_integer(tensors[i].type);
        all.writes_floats = all.writes_floats || (tensors[i].access & KB_WRITE && !is_integer);
        if (tensors[i].access & KB_READ) {
            all.items[all.count] = operand_of(&tensors[i], job->dense[i]);
            elements += all.items[all.count++].count;
            all.integers += is_integer;
            all.floats += !is_integer;
        }
    }
    if (job->kind == KB_FILL_RANDOM) {
        return job->round == 0 && fill_ordinary(&all);
    }
    if (job->kind == KB_FILL_EXACT) {
        return job->round == 0 && elements > 0 && fill_whole(&all);
    }
    return job->kind == KB_FILL_SPECIAL && elements > 0 && fill_special(&all, job->round);
}
