/* Usage: gelu-accuracy [STEP [FIRST [LAST]]]
 * Measures each usable built-in GELU on the f32 values whose bits are FIRST, FIRST + STEP, ... up to LAST: by
 * default, all of them. Exits 1 if one misses what docs/kernels.md promises.
 * Times are shown, and never judged. */
#include <fenv.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "base/system.h"
#include "builtins.h"
#include "gelu/definition.h"
#include "machine/isa.h"

enum {
    BLOCK = 2048,
    MOST_VARIANTS = 16,
    RETIMINGS = 8,
};

static const double MOST_ULP = 4, MOST_RELATIVE = 5e-5;

typedef struct worst {
    double amount;
    float x;
} worst;

typedef struct errors {
    worst ulp;      /* for x >= -1 */
    worst relative; /* where the result is a normal number */
    int64_t wrong;  /* a special that is missed, or a result that should be under FLT_MIN and is not */
} errors;

typedef struct record {
    const kb_variant *variant;
    errors errors;
    int64_t denormal_blocks;
    int64_t total_ns;
    worst slowest; /* nanoseconds an element, in the block that starts at x */
} record;

typedef struct block {
    _Alignas(64) float x[BLOCK], y[BLOCK], judged_y[BLOCK];
    double exact[BLOCK];
    int64_t count;
    bool tanh_form;
} block;

/* Seven eighths of all inputs are so small or large that the answer needs no function. */
static double exact_gelu(float x, bool tanh_form) {
    if (fabsf(x) < 0x1p-26F) {
        return x * (0.5 + x * (M_2_SQRTPI * M_SQRT1_2 / 2));
    }
    if (fabsf(x) > 16) {
        return x > 0 ? x : 0;
    }
    return isnan(x) ? x : kb_gelu_exact(x, tanh_form);
}

static void raise_to(worst *most, worst candidate) {
    if (candidate.amount > most->amount) {
        *most = candidate;
    }
}

/* The distance between f32 values near a magnitude. */
static double ulp_at(double size) {
    uint64_t bits = 0;
    memcpy(&bits, &size, sizeof bits);
    bits &= 0x7ff0000000000000U;
    memcpy(&size, &bits, sizeof size);
    return (size > FLT_MIN ? size : FLT_MIN) * FLT_EPSILON;
}

static errors judge(const block *b) {
    errors found = {0};
    for (int64_t i = 0; i < b->count; i++) {
        const float x = b->x[i], y = b->y[i];
        const double size = fabs(b->exact[i]), error = fabs(y - b->exact[i]);
        if (y == b->exact[i] || (isnan(x) && isnan(y))) {
            continue;
        }
        if (!isfinite(x) || !isfinite(y) || (size < FLT_MIN && error > FLT_MIN)) {
            found.wrong++;
            continue;
        }
        if (x >= -1 && error > found.ulp.amount * ulp_at(size)) {
            found.ulp = (worst){error / ulp_at(size), x};
        }
        if (size >= FLT_MIN && error > found.relative.amount * size) {
            found.relative = (worst){error / size, x};
        }
    }
    return found;
}

/* Whether an operation has underflowed since the last call; and on x86, whether one has read a denormal. */
static bool take_denormal_flags(void) {
#ifdef __x86_64__
    const unsigned status = _mm_getcsr(), flags = _MM_EXCEPT_DENORM | _MM_EXCEPT_UNDERFLOW;
    _mm_setcsr(status & ~flags);
    return status & flags;
#else
    const bool raised = fetestexcept(FE_UNDERFLOW);
    feclearexcept(FE_UNDERFLOW);
    return raised;
#endif
}

static int64_t time_call(const kb_variant *variant, block *b) {
    const kb_gelu problem = {
        .n = b->count, .stride = 1, .x = b->x, .y = b->y, .threads = 1, .tanh_form = b->tanh_form};
    const int64_t start = kb_now_ns();
    variant->run(&problem, variant->context);
    return kb_now_ns() - start;
}

/* A block that seems the slowest yet must be so every time, or an interrupt would decide. */
static void call(record *of, block *b) {
    take_denormal_flags();
    int64_t least_ns = time_call(of->variant, b);
    of->denormal_blocks += take_denormal_flags();
    for (int i = 0; i < RETIMINGS && (double)least_ns > of->slowest.amount * BLOCK; i++) {
        const int64_t again = time_call(of->variant, b);
        least_ns = again < least_ns ? again : least_ns;
    }
    of->total_ns += least_ns;
    raise_to(&of->slowest, (worst){(double)least_ns / BLOCK, b->x[0]});
}

static void measure_block(record *records, int record_count, block *b) {
    const size_t bytes = (size_t)b->count * sizeof(float);
    errors found = {0};
    for (int i = 0; i < record_count; i++) {
        call(&records[i], b);
        /* Most blocks are the same in every variant. */
        if (i == 0 || memcmp((const char *)b->y, (const char *)b->judged_y, bytes) != 0) {
            found = judge(b);
            memcpy(b->judged_y, b->y, bytes);
        }
        raise_to(&records[i].errors.ulp, found.ulp);
        raise_to(&records[i].errors.relative, found.relative);
        records[i].errors.wrong += found.wrong;
    }
}

typedef struct inputs {
    uint64_t step, first, last;
} inputs;

static bool print_record(const record *of, bool tanh_form, uint64_t input_count) {
    const errors *e = &of->errors;
    const bool kept = e->ulp.amount <= MOST_ULP && e->relative.amount <= MOST_RELATIVE && e->wrong == 0 &&
                      of->denormal_blocks == 0;
    printf("%-5s %-7s %5.2f %15.9g  %8.2e %12.9g  %5" PRId64 " %8" PRId64 "  %7.2f %7.2f %10.3g  %s\n",
           tanh_form ? "tanh" : "erf", of->variant->name, e->ulp.amount, e->ulp.x, e->relative.amount,
           e->relative.x, e->wrong, of->denormal_blocks, (double)of->total_ns / (double)input_count,
           of->slowest.amount, of->slowest.x, kept ? "ok" : "FAIL");
    return kept;
}

static bool measure_form(inputs range, bool tanh_form) {
    record records[MOST_VARIANTS];
    int record_count = 0;
    for (uint32_t i = 0; i < kb_gelu_kernels.variant_count && record_count < MOST_VARIANTS; i++) {
        if (kb_isa_state_of(kb_gelu_kernels.variants[i].isa) == KB_ISA_USABLE) {
            records[record_count++] = (record){.variant = &kb_gelu_kernels.variants[i]};
        }
    }
    block b = {.tanh_form = tanh_form};
    for (uint64_t next = range.first; next <= range.last;) {
        for (b.count = 0; b.count < BLOCK && next <= range.last; b.count++, next += range.step) {
            const uint32_t bits = (uint32_t)next;
            memcpy(&b.x[b.count], &bits, sizeof bits);
            b.exact[b.count] = exact_gelu(b.x[b.count], tanh_form);
        }
        measure_block(records, record_count, &b);
    }
    bool kept = true;
    for (int i = 0; i < record_count; i++) {
        kept = print_record(&records[i], tanh_form, (range.last - range.first) / range.step + 1) && kept;
    }
    return kept;
}

int main(int argc, char **argv) {
    uint64_t numbers[3] = {1, 0, UINT32_MAX};
    bool valid = argc <= 4;
    for (int i = 1; i < argc && valid; i++) {
        char *end = NULL;
        numbers[i - 1] = strtoull(argv[i], &end, 0);
        valid = end != argv[i] && *end == '\0' && numbers[i - 1] <= UINT32_MAX;
    }
    const inputs range = {numbers[0], numbers[1], numbers[2]};
    if (!valid || range.step == 0 || range.first > range.last) {
        fprintf(stderr, "usage: %s [STEP [FIRST [LAST]]], each under 2^32, with STEP > 0 and FIRST <= LAST\n",
                argv[0]);
        return 2;
    }
    printf("%" PRIu64 " inputs, in blocks of %d. Times are nanoseconds an element.\n",
           (range.last - range.first) / range.step + 1, BLOCK);
    printf("%-5s %-7s %5s %15s  %8s %12s  %5s %8s  %7s %7s %10s\n", "form", "variant", "ULP", "at x",
           "relative", "at x", "wrong", "denormal", "mean", "slowest", "from x");
    const bool erf_kept = measure_form(range, false), tanh_kept = measure_form(range, true);
    return erf_kept && tanh_kept ? 0 : 1;
}
