/* Checks one ISA's conversions in simd/simd.h against the judge's conversions. It prints how many values
 * agreed. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kbench/dtype.h"
#include "kbench/random.h"
#include "simd/simd.h"

enum {
    MOST_LANES = 64,
    UNTOUCHED = 0xa5,
};

typedef struct tester {
    kb_dtype type;
    char *page, *page_end; /* between two guard pages */
    float pending[MOST_LANES];
    int64_t pending_count, batches, checked;
} tester;

static void require(bool holds, const tester *t, const char *what, double value) {
    if (!holds) {
        printf("%s, %s: %a\n", kb_dtype_name(t->type), what, value);
        exit(1);
    }
}

static bool same(double first, double second) {
    return isnan(first) ? isnan(second) : first == second && !signbit(first) == !signbit(second);
}

/* Batches take every length in turn, and lie against either guard. */
static int64_t batch_length(const tester *t) {
    return t->batches / 2 % kb_vf_lanes() + 1;
}

static char *batch_place(const tester *t, int64_t count) {
    return t->batches % 2 ? t->page : t->page_end - count * kb_type_bytes(t->type);
}

static bool takes_whole_vector(const tester *t, int64_t count) {
    return count == kb_vf_lanes() && t->batches % 3;
}

static void check_load(const tester *t, const char *from, int64_t count) {
    float lanes[MOST_LANES];
    kb_vf_store(lanes, takes_whole_vector(t, count) ? kb_vf_load_as(t->type, from)
                                                    : kb_vf_load_first_as(t->type, from, count));
    for (int64_t i = 0; i < kb_vf_lanes(); i++) {
        const float right = i < count ? (float)kb_element_get(t->type, from, i) : 0;
        require(same(lanes[i], right), t, i < count ? "loading" : "a lane past the count", right);
    }
}

static void check_store(const tester *t, char *to, int64_t count) {
    char *beside = to == t->page ? to + count * kb_type_bytes(t->type) : to - 1;
    *beside = (char)UNTOUCHED;
    if (takes_whole_vector(t, count)) {
        kb_vf_store_as(t->type, to, kb_vf_load(t->pending));
    } else {
        kb_vf_store_first_as(t->type, to, kb_vf_load(t->pending), count);
    }
    require(*beside == (char)UNTOUCHED, t, "a stray byte with a count of", (double)count);
    for (int64_t i = 0; i < count; i++) {
        const double got = kb_element_get(t->type, to, i), right = kb_round_to(t->type, t->pending[i]);
        require(kb_dtype_is_integer(t->type) ? got == right || isnan(t->pending[i]) : same(got, right), t,
                "storing", t->pending[i]);
    }
}

static void try_storing(tester *t, float value) {
    t->pending[t->pending_count++] = value;
    if (t->pending_count == batch_length(t)) {
        check_store(t, batch_place(t, t->pending_count), t->pending_count);
        t->checked += t->pending_count;
        t->pending_count = 0;
        t->batches++;
    }
}

static void try_storing_around(tester *t, float value) {
    try_storing(t, nextafterf(value, -INFINITY));
    try_storing(t, value);
    try_storing(t, nextafterf(value, INFINITY));
}

/* Every pattern of a narrow type. A wide one's high half takes them all, over a random low half. */
static void test_loads(tester *t) {
    const int64_t size = kb_type_bytes(t->type);
    for (uint32_t pattern = 0; pattern <= UINT16_MAX; t->batches++) {
        const int64_t count = batch_length(t);
        char *from = batch_place(t, count);
        for (int64_t i = 0; i < count; i++, pattern++) {
            const uint32_t bits = size == 4 ? pattern << 16 | (uint16_t)kb_random_at(1, pattern) : pattern;
            memcpy(from + i * size, &bits, (size_t)size);
        }
        check_load(t, from, count);
        t->checked += count;
    }
}

/* Every value of 16 bits or fewer, the tie above it, and the floats next to both. */
static void test_stores(tester *t) {
    static const float far[] = {0x1p16F, 0x1p23F, 0x1p31F, 0x1p32F, 0x1p63F, FLT_MAX, INFINITY, FLT_TRUE_MIN};
    const kb_dtype grid = kb_dtype_is_integer(t->type) || t->type == KB_F32 ? KB_S16 : t->type;
    for (size_t i = 0; i < sizeof far / sizeof far[0]; i++) {
        try_storing_around(t, far[i]);
        try_storing_around(t, -far[i]);
    }
    /* NaNs that a carry, or losing the low bits, would turn into numbers. */
    static const uint32_t nans[] = {0x7f800001, 0xff800001, 0x7fffffff, 0xffffffff, 0x7f808000};
    for (size_t i = 0; i < sizeof nans / sizeof nans[0]; i++) {
        try_storing(t, kb_float_of_bits(nans[i]));
    }
    for (uint32_t pattern = 0; pattern <= UINT16_MAX; pattern++) {
        const uint16_t element[4] = {(uint16_t)pattern}; /* as wide as any type, or gcc warns */
        const double value = kb_element_get(grid, element, 0);
        try_storing_around(t, (float)value);
        if (isfinite(value)) {
            try_storing_around(t, (float)(value + copysign(kb_spacing_at(grid, value) / 2, value)));
        }
        try_storing(t, kb_float_of_bits((uint32_t)kb_random_at(2, pattern)));
    }
    while (t->pending_count) {
        try_storing(t, 0);
    }
}

int main(void) {
    static const kb_dtype types[] = {KB_F32, KB_F16, KB_BF16, KB_S32, KB_S16, KB_S8, KB_U8};
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_READ | PROT_WRITE) != 0) {
        perror("guard pages");
        return 1;
    }
    for (size_t i = 0; i < sizeof types / sizeof types[0]; i++) {
        tester t = {.type = types[i], .page = pages + page, .page_end = pages + 2 * page};
        test_loads(&t);
        test_stores(&t);
        printf("%s %" PRId64 "\n", kb_dtype_name(t.type), t.checked);
    }
    return 0;
}
