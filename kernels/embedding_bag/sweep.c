/* embedding_bag's edge sweep. */
#include <inttypes.h>

#include "builtins.h"
#include "definition.h"
#include "definitions.h"

/* The settings of a case, as the digits of one number. The type is the lowest, so 0 to 4 are plain cases. */
enum {
    KERNEL_SETTINGS = BAG_TYPE_COUNT * 3 * 2 * 2, /* type, weights, index and mode: what a kernel can see */
    ALL_SETTINGS = KERNEL_SETTINGS * 2 * 2,       /* with lengths and distribution */
    RANDOM_LENGTHS = KERNEL_SETTINGS,
};

typedef struct effort {
    int64_t every_f32_dim, every_dim; /* normal: past eight 512-bit vectors, and past two */
    int64_t every_bag_size;           /* normal: past common prefetch distances */
    int64_t longest;                  /* of any axis */
    int draws;
    bool thorough;
} effort;

static const effort efforts[KB_LEVEL_COUNT] = {
    [KB_LEVEL_QUICK] = {0, 0, 0, 0, 1, false},
    [KB_LEVEL_NORMAL] = {130, 33, 34, 1 << 12, 1, true},
    [KB_LEVEL_LONG] = {520, 520, 260, 1 << 17, 8, true},
};

typedef struct sweeper {
    const effort *effort;
    kb_random *random;
    kb_case_sink *sink;
} sweeper;

typedef struct bag_case {
    int64_t settings, rows, dim, bags, bag_size;
    int64_t padding; /* after each row, in elements */
    int64_t stride;  /* in place of that */
    int threads;
} bag_case;

static void emit(const sweeper *self, bag_case s) {
    const kb_field *fields = kb_embedding_bag_family.fields;
    const int64_t type = s.settings % BAG_TYPE_COUNT, rest = s.settings / BAG_TYPE_COUNT;
    const int64_t tight = s.dim + (type == BAG_U8_FUSED ? BAG_PAIR_BYTES : 0) + s.padding;
    self->sink->add(self->sink,
                    "dtype=%s,weights=%s,index=%s,mode=%s,lengths=%s,distribution=%s,rows=%" PRId64
                    ",dim=%" PRId64 ",bags=%" PRId64 ",bag_size=%" PRId64 ",row_stride=%" PRId64
                    ",threads=%d",
                    fields[BAG_DTYPE].words[type], fields[BAG_WEIGHTING].words[rest % 3],
                    fields[BAG_INDEX].words[rest / 3 % 2], fields[BAG_MODE].words[rest / 6 % 2],
                    fields[BAG_LENGTHS].words[rest / 12 % 2], fields[BAG_DISTRIBUTION].words[rest / 24 % 2],
                    s.rows, s.dim, s.bags, s.bag_size,
                    s.stride ? s.stride
                    : tight  ? tight
                             : 1,
                    s.threads);
}

static bag_case small(const sweeper *self, int64_t settings) {
    bag_case s = {.settings = settings, .threads = 1};
    s.rows = kb_random_between(self->random, 5, 40);
    s.dim = kb_random_between(self->random, 17, 39);
    s.bags = kb_random_between(self->random, 3, 7);
    s.bag_size = kb_random_between(self->random, 2, 7);
    return s;
}

/* The type stays; the other settings are drawn. */
static bag_case shuffled(const sweeper *self, int64_t type) {
    const int64_t others = kb_random_between(self->random, 0, ALL_SETTINGS / BAG_TYPE_COUNT - 1);
    bag_case s = small(self, type % BAG_TYPE_COUNT + BAG_TYPE_COUNT * others);
    s.padding = kb_random_between(self->random, 0, 3) ? 0 : 3;
    return s;
}

static void emit_dim(const sweeper *self, bag_case s, int64_t dim) {
    s.dim = dim;
    emit(self, s);
}

/* Every combination that a kernel can tell apart, on bags that may be empty. */
static void sweep_settings(const sweeper *self) {
    for (int64_t settings = 0; settings < KERNEL_SETTINGS * self->effort->draws; settings++) {
        bag_case s = small(self, settings % KERNEL_SETTINGS + RANDOM_LENGTHS * (settings % 7 ? 1 : 3));
        s.threads = settings % 11 == 10 ? 2 + (int)(settings % 2) : 1;
        emit(self, s);
    }
}

/* f32 keeps its defaults, since many a first kernel supports nothing else. */
static void sweep_dims(const sweeper *self) {
    static const int64_t common[] = {64, 128, 256, 48, 96, 512};
    for (int64_t dim = 1; dim <= self->effort->every_f32_dim; dim++) {
        emit_dim(self, small(self, BAG_F32), dim);
        for (int64_t type = BAG_F16; type < BAG_TYPE_COUNT; type++) {
            if (dim <= self->effort->every_dim || dim % 16 == type * 5 % 16) {
                emit_dim(self, shuffled(self, type), dim);
            }
        }
    }
    for (int64_t i = 0; i < BAG_TYPE_COUNT * 6; i++) {
        bag_case s = i < BAG_TYPE_COUNT * 2 ? small(self, i % BAG_TYPE_COUNT) : shuffled(self, i);
        s.bag_size += 10;
        emit_dim(self, s, common[i / BAG_TYPE_COUNT]);
    }
}

/* Kernels keep fast paths for rows on cache lines, with no weights and enough indices to prefetch by. Each
 * width is 16 + 8 + 4 vectors of one size, after whole blocks of 16. */
static void sweep_aligned(const sweeper *self) {
    static const int64_t dims[] = {448, 480, 496};
    for (int i = 0; i < BAG_TYPE_COUNT * 3 * (self->effort->thorough ? 2 : 1); i++) {
        const int64_t settings = i % BAG_TYPE_COUNT + BAG_TYPE_COUNT * 3 * ((i + i / 15 * 2) % 4);
        emit(self, (bag_case){settings + RANDOM_LENGTHS * (i % 3 == 0), .rows = 4,
                              .dim = dims[i / BAG_TYPE_COUNT % 3], .bags = 5, .bag_size = 7, .stride = 512,
                              .threads = 1});
    }
}

static void sweep_bag_sizes(const sweeper *self) {
    for (int64_t size = 1; size <= self->effort->every_bag_size; size++) {
        bag_case s = small(self, BAG_F32);
        s.bag_size = size;
        emit(self, s);
    }
}

/* Each axis at 0 and at 1. */
static void sweep_degenerate(const sweeper *self) {
    for (int i = 0; i < (self->effort->thorough ? 24 * self->effort->draws : 8); i++) {
        bag_case s = i < 8 && self->effort->thorough ? small(self, BAG_F32) : shuffled(self, i);
        int64_t *const axes[] = {&s.rows, &s.dim, &s.bags, &s.bag_size};
        *axes[i / 2 % 4] = i % 2;
        s.bag_size = s.rows ? s.bag_size : 0;
        s.threads = 1 + i / 8 % 3;
        emit(self, s);
    }
}

/* One long axis at a time, past any block or buffer. Rows go 32 times as far, and so past 16 bits. */
static void sweep_long(const sweeper *self) {
    for (int64_t edge = 256, i = 0; edge <= self->effort->longest; edge *= 4) {
        for (int axis = 0; axis < 8; axis++, i++) {
            bag_case s = axis < 4 ? small(self, BAG_F32) : shuffled(self, i);
            int64_t *const axes[] = {&s.rows, &s.dim, &s.bags, &s.bag_size};
            s.dim = kb_random_between(self->random, 3, 9);
            s.rows = axis % 4 == 3 ? 4 * edge : s.rows;
            *axes[axis % 4] = edge * (axis % 4 ? 1 : 32) + kb_random_between(self->random, 1, edge / 16);
            emit(self, s);
        }
    }
}

/* A guard page after every row; and offsets past 2^31 and 2^32, in elements and so in bytes. Each combination
 * that a kernel can tell apart gets the second, and the fill always names the last row. */
static void sweep_gaps(const sweeper *self) {
    const int guarded = BAG_TYPE_COUNT * self->effort->draws;
    for (int i = 0; i < guarded + KERNEL_SETTINGS; i++) {
        bag_case s = i < guarded ? shuffled(self, i) : small(self, i - guarded);
        s.rows = kb_random_between(self->random, 5, 6);
        s.stride = i < guarded ? 1 << 14 : 1 << 30;
        emit(self, s);
    }
}

/* Enough work for threads, and a table that outgrows a small L2. */
static void sweep_large(const sweeper *self) {
    for (int i = 0; i < (BAG_TYPE_COUNT + 3) * self->effort->draws; i++) {
        bag_case s = i < 3 ? small(self, BAG_F32 + RANDOM_LENGTHS * (i % 2)) : shuffled(self, i);
        s.dim = i % 2 ? kb_random_between(self->random, 65, 150) : 64;
        s.rows = kb_random_between(self->random, 2000, 2500) * (s.settings % BAG_TYPE_COUNT ? 2 : 1);
        s.bags = kb_random_between(self->random, 61, 131);
        s.bag_size = kb_random_between(self->random, 30, 50);
        s.threads = 2 + i % 3;
        emit(self, s);
    }
}

/* A long bag needs many rows to have exact inputs. */
static void sweep_very_long(kb_level level, kb_case_sink *sink) {
    sink->add(sink, KB_VERY_LONG "rows=%d,dim=1,bags=3,bag_size=3", KB_PAST_2_24);
    sink->add(sink, KB_VERY_LONG "rows=1,dim=%d,bags=1,bag_size=1", kb_costly_length(level));
    sink->add(sink, KB_VERY_LONG "rows=37,dim=1,bags=%d,bag_size=1", kb_costly_length(level));
    sink->add(sink, KB_VERY_LONG "rows=70001,dim=1,bags=1,bag_size=%d", KB_PAST_2_24);
    static const char *const types[] = {"f32", "f16", "bf16", "u8", "u8_fused"};
    static const char *const ways[] = {"mode=sum", "mode=mean", "weights=per_index"};
    for (size_t i = 0; i < sizeof types / sizeof *types * 6; i++) {
        sink->add(sink, KB_HUGE "dtype=%s,index=%s,%s,rows=%lld,dim=64,bags=3,bag_size=3", types[i / 6],
                  i % 2 ? "s32" : "s64", ways[i / 2 % 3], KB_PAST(32, 64));
    }
}

/* For emulators: each type, with and without weights, at widths that take other paths on any ISA. */
static void sweep_quickly(const sweeper *self) {
    static const int64_t dims[] = {3, 13, 29, 41, 64, 77, 93, 111, 128, 275};
    for (int64_t i = 0; i < BAG_TYPE_COUNT * 10; i++) {
        const int64_t type = i % BAG_TYPE_COUNT, width = i / BAG_TYPE_COUNT;
        bag_case s = small(self, type + BAG_TYPE_COUNT * ((width * 5 + type * 7) % 48));
        s.rows = kb_random_between(self->random, 3, 6);
        s.bags = kb_random_between(self->random, 2, 4);
        emit_dim(self, s, dims[width]);
    }
    emit(self, (bag_case){RANDOM_LENGTHS, .rows = 9, .dim = 130, .bags = 21, .bag_size = 25, .threads = 2});
}

void kb_bag_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    const sweeper self = {&efforts[level], random, sink};
    sweep_degenerate(&self);
    sweep_aligned(&self);
    if (!self.effort->thorough) {
        sweep_quickly(&self);
        return;
    }
    sweep_settings(&self);
    sweep_dims(&self);
    sweep_bag_sizes(&self);
    sweep_gaps(&self);
    sweep_long(&self);
    sweep_large(&self);
    sweep_very_long(level, sink);
}
