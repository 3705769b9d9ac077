/* attention's fields, tensors and work counts. */
#include <inttypes.h>
#include <stdio.h>

#include "builtins.h"
#include "definition.h"

static const char *const dtype_words[] = {"f32", "f16", "bf16", NULL};
static const kb_dtype dtypes[] = {KB_F32, KB_F16, KB_BF16};
static const kb_arithmetic arithmetics[] = {KB_ARITHMETIC_F32, KB_ARITHMETIC_F16, KB_ARITHMETIC_BF16};

/* Counted from the last axis, since a file may have a batch of one in front. */
#define FROM_FILE(function, tensor, axis)                                    \
    static int64_t function(const kb_value *values, kb_input_files *files) { \
        (void)values;                                                        \
        return files->length(files, tensor, axis);                           \
    }

FROM_FILE(queries_of_files, "q", -3)
FROM_FILE(keys_of_files, "k", -3)
FROM_FILE(heads_of_files, "q", -2)
FROM_FILE(kv_heads_of_files, "k", -2)
FROM_FILE(dim_of_files, "q", -1)

static kb_value same_as_heads(const kb_value *values) {
    return values[ATTENTION_HEADS];
}

/* No field is an axis, since most of them depend on another. */
#define LENGTH .type = KB_FIELD_INT, .min = 1, .max = INT64_MAX, .role = KB_FIXED

static const kb_field fields[ATTENTION_FIELD_COUNT] = {
    [ATTENTION_DTYPE] = {"dtype", KB_FIELD_WORD, "f32", .words = dtype_words,
                         .help = "the type of k and v, the cache; q and out are f32"},
    [ATTENTION_QUERIES] = {"queries", LENGTH, .infer = queries_of_files,
                           .help = "new tokens: a prompt's, or 1 for decoding"},
    [ATTENTION_KEYS] = {"keys", LENGTH, .infer = keys_of_files,
                        .help = "tokens in the cache; if causal, the queries are the last of them"},
    [ATTENTION_HEADS] = {"heads", LENGTH, .fallback = "1", .infer = heads_of_files,
                         .help = "heads of q and out"},
    [ATTENTION_KV_HEADS] = {"kv_heads", LENGTH, .fallback = "heads", .derive = same_as_heads,
                            .infer = kv_heads_of_files,
                            .help = "heads of k and v; each serves a group of neighbouring heads"},
    [ATTENTION_DIM] = {"dim", LENGTH, .infer = dim_of_files, .help = "elements in one head of one token"},
    [ATTENTION_CAUSAL] = {"causal", KB_FIELD_BOOL, "true", .help = "a query sees no key after its own"},
    [ATTENTION_WINDOW] = {"window", KB_FIELD_INT, "0", .max = INT64_MAX, .role = KB_FIXED,
                          .help = "above 0, a causal query sees only this many keys, its own included"},
};

kb_attention kb_attention_of(const kb_value *values) {
    return (kb_attention){
        .queries = values[ATTENTION_QUERIES].whole,
        .keys = values[ATTENTION_KEYS].whole,
        .heads = values[ATTENTION_HEADS].whole,
        .kv_heads = values[ATTENTION_KV_HEADS].whole,
        .dim = values[ATTENTION_DIM].whole,
        .window = values[ATTENTION_WINDOW].whole,
        .scale = (float)(1 / sqrt((double)values[ATTENTION_DIM].whole)),
        .dtype = dtypes[values[ATTENTION_DTYPE].whole],
        .causal = values[ATTENTION_CAUSAL].whole,
    };
}

static bool validate(const kb_value *values, char *why, size_t why_size) {
    const kb_attention p = kb_attention_of(values);
    if (p.heads % p.kv_heads != 0) {
        snprintf(why, why_size, "kv_heads is %" PRId64 ", which doesn't divide heads=%" PRId64, p.kv_heads,
                 p.heads);
    } else if (p.causal && p.keys < p.queries) {
        snprintf(why, why_size,
                 "keys is %" PRId64 ", but includes the %" PRId64 " queries unless causal=false", p.keys,
                 p.queries);
    } else if (p.window && !p.causal) {
        snprintf(why, why_size, "a window needs causal=true");
    } else {
        return true;
    }
    return false;
}

static int describe(const kb_value *values, kb_tensor *tensors) {
    const kb_attention p = kb_attention_of(values);
    tensors[ATTENTION_Q] = (kb_tensor){"q", KB_F32, KB_READ, 3, .shape = {p.queries, p.heads, p.dim}};
    tensors[ATTENTION_K] = (kb_tensor){"k", p.dtype, KB_READ, 3, .shape = {p.keys, p.kv_heads, p.dim}};
    tensors[ATTENTION_V] = (kb_tensor){"v", p.dtype, KB_READ, 3, .shape = {p.keys, p.kv_heads, p.dim}};
    tensors[ATTENTION_OUT] = (kb_tensor){"out", KB_F32, KB_WRITE, 3, .shape = {p.queries, p.heads, p.dim}};
    return 4;
}

/* Only the two products count, and only where a query sees a key. */
static void count_work(const kb_value *values, kb_work *work) {
    const kb_attention p = kb_attention_of(values);
    const attention_sight first = attention_sight_of(&p, 0), last = attention_sight_of(&p, p.queries - 1);
    const double growth = (double)(last.count - first.count);
    const double pairs = (double)p.queries * (double)last.count - growth * (growth + 1) / 2;
    work->operations = 4 * pairs * (double)p.heads * (double)p.dim;
    work->bytes -=
        2 * (double)first.first * (double)p.kv_heads * (double)p.dim * (double)kb_dtype_size(p.dtype);
    work->arithmetic = arithmetics[values[ATTENTION_DTYPE].whole];
}

/* Kernels differ on whether a masked NaN reaches the output. */
static bool accepts(const kb_value *values, const void *const *dense, char *why, size_t why_size) {
    kb_tensor tensors[ATTENTION_OUT + 1];
    describe(values, tensors);
    for (int t = 0; t < ATTENTION_OUT; t++) {
        const int64_t width = tensors[t].shape[1] * tensors[t].shape[2];
        for (int64_t i = 0; i < tensors[t].shape[0] * width; i++) {
            if (!isfinite(kb_element_get(tensors[t].type, dense[t], i))) {
                snprintf(why, why_size, "token %" PRId64 " of %s holds NaN or an infinity", i / width,
                         tensors[t].name);
                return false;
            }
        }
    }
    return true;
}

static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem) {
    kb_attention *p = problem;
    (void)tensors;
    *p = kb_attention_of(values);
    p->q = data[ATTENTION_Q];
    p->k = data[ATTENTION_K];
    p->v = data[ATTENTION_V];
    p->out = data[ATTENTION_OUT];
    p->threads = threads;
}

const kb_family kb_attention_family = {
    .name = "attention",
    .summary = "out = softmax(q * transpose(k) / sqrt(dim)) * v, fused, with masks and grouped heads",
    .fields = fields,
    .field_count = ATTENTION_FIELD_COUNT,
    .draw_cases = kb_attention_draw_cases,
    .validate = validate,
    .describe = describe,
    .work = count_work,
    .fill = kb_attention_fill,
    .accepts = accepts,
    .reference = kb_attention_reference,
    .problem_size = sizeof(kb_attention),
    .bind = bind,
};
