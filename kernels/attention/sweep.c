/* attention's edge sweep. Each type gets all of it. */
#include "definition.h"
#include "definitions.h"

typedef struct effort {
    int every_queries_to, every_keys_to, every_dim_to, every_group_to;
    int most_queries, most_keys; /* at block edges */
    int large_cases, large_keys;
} effort;

static const effort efforts[KB_LEVEL_COUNT] = {
    [KB_LEVEL_QUICK] = {5, 9, 9, 5, 64, 256, 1, 100},
    [KB_LEVEL_NORMAL] = {34, 66, 34, 17, 512, 8192, 4, 300},
    [KB_LEVEL_LONG] = {130, 260, 260, 72, 2048, 65536, 24, 1000},
};

typedef struct sweeper {
    const effort *effort;
    const char *dtype;
    kb_random *random;
    kb_case_sink *sink;
} sweeper;

typedef enum mask {
    NO_MASK,
    CAUSAL,
    WINDOW,
    ANY_MASK,
} mask;

/* Members that are 0 are drawn, but for `queries` and `keys`. */
typedef struct shape {
    int queries, keys, kv_heads, group, dim, threads;
} shape;

static int up_to(const sweeper *self, int most) {
    return kb_random_int(self->random, 1, most);
}

/* Many a kernel takes only the lengths that models have. */
static int some_dim(const sweeper *self) {
    return kb_random_one_in(self->random, 3) ? up_to(self, 20) : 8 << up_to(self, 3);
}

static void add(const sweeper *self, shape s, mask kind) {
    if (kind == ANY_MASK) {
        kind = s.keys < s.queries ? NO_MASK : (mask)(up_to(self, 4) % 3);
    }
    const int kv_heads = s.kv_heads ? s.kv_heads : up_to(self, 2), group = s.group ? s.group : up_to(self, 2);
    const int dim = s.dim ? s.dim : some_dim(self), window = kind == WINDOW ? up_to(self, s.keys) : 0;
    const int threads = s.threads ? s.threads : kb_random_one_in(self->random, 4) ? 1 + up_to(self, 3) : 1;
    self->sink->add(self->sink,
                    "dtype=%s,queries=%d,keys=%d,heads=%d,kv_heads=%d,dim=%d,causal=%s,window=%d,threads=%d",
                    self->dtype, s.queries, s.keys, kv_heads * group, kv_heads, dim,
                    kind == NO_MASK ? "false" : "true", window, threads);
}

static void sweep_lengths(const sweeper *self) {
    for (int queries = 1; queries <= self->effort->every_queries_to; queries++) {
        add(self, (shape){queries, .keys = queries}, CAUSAL);
        add(self, (shape){queries, .keys = queries + up_to(self, 20)}, ANY_MASK);
    }
    for (int keys = 1; keys <= self->effort->every_keys_to; keys++) {
        add(self, (shape){1, .keys = keys}, ANY_MASK);
        if (keys <= self->effort->every_keys_to / 2) {
            add(self, (shape){15 + up_to(self, 8), keys, .kv_heads = 1, .group = 1}, NO_MASK);
        }
    }
    for (int dim = 1; dim <= self->effort->every_dim_to; dim++) {
        add(self, (shape){1, up_to(self, 20), .dim = dim}, ANY_MASK);
        add(self, (shape){9, 8 + up_to(self, 8), .group = 2, .dim = dim}, ANY_MASK);
    }
    for (int group = 1; group <= self->effort->every_group_to; group++) {
        add(self, (shape){1, up_to(self, 40), .kv_heads = 1 + up_to(self, 2), .group = group}, ANY_MASK);
        add(self, (shape){1 + up_to(self, 5), 6 + up_to(self, 9), .group = group}, ANY_MASK);
    }
}

/* Around 2^n and 3 * 2^n, where blocks end. */
static void sweep_edges(const sweeper *self) {
    static const int model_dims[] = {64, 72, 80, 96, 112, 128, 192, 256, 512, 576};
    for (int i = 0;
         i < (int)(sizeof model_dims / sizeof *model_dims) && model_dims[i] <= self->effort->most_queries * 2;
         i++) {
        add(self, (shape){1, up_to(self, 40), .dim = model_dims[i]}, CAUSAL);
        add(self, (shape){17, 16 + up_to(self, 8), 1, 1, .dim = model_dims[i]}, ANY_MASK);
    }
    for (int edge = 48; edge <= self->effort->most_keys; edge = (int)kb_next_edge(edge)) {
        const int dim = edge > 256 ? 8 : 0;
        add(self, (shape){1, edge, .dim = dim}, CAUSAL);
        add(self, (shape){1, edge + 1, 1, .dim = dim}, WINDOW);
        add(self, (shape){up_to(self, 3), (int)kb_random_past(self->random, edge), .dim = dim}, ANY_MASK);
        if (edge <= self->effort->most_keys / 4 || edge <= 128) {
            add(self, (shape){15 + up_to(self, 20), edge + up_to(self, 9), 1, .dim = dim}, ANY_MASK);
        }
        if (edge <= self->effort->most_queries) {
            add(self, (shape){edge + 1, edge + up_to(self, 2), 1, 1, .dim = edge > 128 ? 8 : 16},
                edge % 3 ? CAUSAL : WINDOW);
            add(self, (shape){edge + up_to(self, 9), up_to(self, 9), .dim = dim}, NO_MASK);
        }
    }
}

/* Large enough for threads to share out the queries of a prompt, and the keys of one token. */
static void sweep_large(const sweeper *self, int turn) {
    for (int i = turn; i < turn + self->effort->large_cases; i++) {
        const int keys = self->effort->large_keys + up_to(self, self->effort->large_keys / 2);
        add(self, (shape){keys / 5, keys, 1 + i % 2, 2 - i % 2, 32, 2 + i % 3}, (mask)(i % 3));
        add(self, (shape){1 + i % 4 / 3, 4 * keys, 2, 2 + i % 3, 32, 2 + i / 2 % 3}, (mask)((i + 1) % 3));
    }
}

static void sweep_very_long(kb_level level, const char *dtype, kb_case_sink *sink) {
    const int length = kb_costly_length(level);
    sink->add(sink, KB_VERY_LONG "dtype=%s,queries=1,keys=%d,dim=1", dtype, length);
    sink->add(sink, KB_VERY_LONG "dtype=%s,queries=%d,keys=2,dim=8,causal=false", dtype, length / 8 + 1);
    sink->add(sink, KB_HUGE "dtype=%s,queries=%lld,keys=1,heads=8,dim=128,causal=false", dtype,
              KB_PAST(31, 1024));
}

void kb_attention_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    static const char *const dtypes[] = {"f32", "f16", "bf16"};
    for (int type = 0; type < 3; type++) {
        const sweeper self = {&efforts[level], dtypes[type], random, sink};
        sweep_lengths(&self);
        sweep_edges(&self);
        sweep_large(&self, type);
    }
    for (int type = 0; type < 3 && level != KB_LEVEL_QUICK; type++) {
        sweep_very_long(level, dtypes[type], sink);
    }
}
