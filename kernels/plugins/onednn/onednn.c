/* f32 GEMM through oneDNN 2.6 or 3.x. Its OpenMP runtime takes the thread count from the worker's
 * environment.
 *
 * The matmul primitive does the work, except where dnnl_sgemm is faster, and in the cases without products,
 * for which only dnnl_sgemm has BLAS's definition. */
#include <stdlib.h>
#include <string.h>

#include "compat.h"
#include "kbench.h"

/* The first three are the matmul's operands. */
enum {
    SOURCE,
    WEIGHTS,
    RESULT,
    SCRATCHPAD,
    SCALE,
    ROLE_COUNT
};

typedef struct operand {
    const float *data;
    int64_t rows, cols, ld, batch_stride;
    bool transposed, constant;
} operand;

typedef struct product {
    operand operands[RESULT + 1];
    float alpha;
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_primitive_attr_t attributes;
    dnnl_post_ops_t post_ops;
    layout given[ROLE_COUNT], chosen_by_onednn;
    dnnl_primitive_desc_t description;
    dnnl_primitive_t matmul; /* or NULL, for dnnl_sgemm */
    dnnl_exec_arg_t arguments[ROLE_COUNT];
    int argument_count;
} product;

/* oneDNN is row-major. A column-major C is the row-major transpose, B' * A'. */
static void assign_roles(const kb_gemm *p, operand *operands) {
    const int64_t rows = p->col_major ? p->n : p->m, cols = p->col_major ? p->m : p->n;
    const operand a = {p->a, p->k, p->k, p->lda, p->batch_stride_a, p->transa, false};
    const operand b = {p->b, p->k, p->k, p->ldb, p->batch_stride_b, p->transb, p->packed};
    operands[SOURCE] = p->col_major ? b : a;
    operands[SOURCE].rows = rows;
    operands[WEIGHTS] = p->col_major ? a : b;
    operands[WEIGHTS].cols = cols;
    operands[RESULT] = (operand){p->c, rows, cols, p->ldc, p->batch_stride_c, false, false};
}

static dnnl_status_t lay_out(layout *made, const operand *of, int64_t batch, bool any) {
    const dnnl_dims_t dims = {batch, of->rows, of->cols};
    const dnnl_dims_t strides = {of->batch_stride, of->transposed ? 1 : of->ld, of->transposed ? of->ld : 1};
    const int skipped = batch == 1;
    return layout_create(made, 3 - skipped, dims + skipped, any ? NULL : strides + skipped);
}

static dnnl_status_t set_attributes(product *self, const kb_gemm *p) {
    TRY(dnnl_primitive_attr_create(&self->attributes));
    TRY(dnnl_primitive_attr_set_scratchpad_mode(self->attributes, dnnl_scratchpad_mode_user));
    if (p->alpha != 1) {
        TRY(set_scale(self->attributes, p->alpha));
    }
    if (p->beta == 0) {
        return dnnl_success;
    }
    TRY(dnnl_post_ops_create(&self->post_ops));
    TRY(append_sum(self->post_ops, p->beta));
    return dnnl_primitive_attr_set_post_ops(self->attributes, self->post_ops);
}

static dnnl_status_t describe(product *self, const kb_gemm *p) {
    layout_view views[RESULT + 1];
    for (int role = SOURCE; role <= RESULT; role++) {
        const operand *of = &self->operands[role];
        TRY(lay_out(&self->given[role], of, p->batch, false));
        if (of->constant) {
            TRY(lay_out(&self->chosen_by_onednn, of, p->batch, true));
        }
        views[role] = view_of(of->constant ? &self->chosen_by_onednn : &self->given[role]);
    }
    TRY(set_attributes(self, p));
    TRY(describe_matmul(&self->description, self->engine, views[SOURCE], views[WEIGHTS], views[RESULT],
                        self->attributes));
    const char *implementation = NULL;
    TRY(dnnl_primitive_desc_query(self->description, dnnl_query_impl_info_str, 0, (void *)&implementation));
    /* The "gemm" implementation calls sgemm's code, and adds only a reorder or threads over a batch. */
    const bool adds_nothing = strncmp(implementation, "gemm", 4) == 0 && p->batch == 1 && !p->packed;
    return adds_nothing || strncmp(implementation, "ref", 3) == 0 ? dnnl_unimplemented : dnnl_success;
}

static dnnl_status_t add_argument(product *self, int name, layout_view view, const void *data) {
    dnnl_exec_arg_t *argument = &self->arguments[self->argument_count];
    argument->arg = name;
    TRY(dnnl_memory_create(&argument->memory, view, self->engine, (void *)data));
    self->argument_count++;
    return dnnl_success;
}

static dnnl_status_t execute(const product *self, dnnl_primitive_t primitive,
                             const dnnl_exec_arg_t *arguments, int count) {
    TRY(dnnl_primitive_execute(primitive, self->stream, count, arguments));
    return dnnl_stream_wait(self->stream);
}

static dnnl_status_t reorder(const product *self, int role, layout_view wanted, dnnl_memory_t packed) {
    const layout_view given = view_of(&self->given[role]);
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, NULL}, {DNNL_ARG_TO, packed}};
    dnnl_primitive_desc_t description = NULL;
    dnnl_primitive_t primitive = NULL;
    TRY(dnnl_memory_create(&arguments[0].memory, given, self->engine, (void *)self->operands[role].data));
    dnnl_status_t status =
        dnnl_reorder_primitive_desc_create(&description, given, self->engine, wanted, self->engine, NULL);
    status = status ? status : dnnl_primitive_create(&primitive, description);
    status = status ? status : execute(self, primitive, arguments, 2);
    dnnl_primitive_destroy(primitive);
    dnnl_primitive_desc_destroy(description);
    dnnl_memory_destroy(arguments[0].memory);
    return status;
}

static dnnl_status_t bind_arguments(product *self) {
    static const int names[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
    static const dnnl_query_t queries[] = {dnnl_query_src_md, dnnl_query_weights_md, dnnl_query_dst_md,
                                           dnnl_query_scratchpad_md};
    for (int role = SOURCE; role <= SCRATCHPAD; role++) {
        const layout_view wanted = dnnl_primitive_desc_query_md(self->description, queries[role], 0);
        const bool in_place = role != SCRATCHPAD && !self->operands[role].constant;
        TRY(add_argument(self, names[role], wanted,
                         in_place ? self->operands[role].data : DNNL_MEMORY_ALLOCATE));
        if (!in_place && role != SCRATCHPAD) {
            TRY(reorder(self, role, wanted, self->arguments[role].memory));
        }
    }
    if (SCALE_ARGUMENT == 0 || self->alpha == 1) {
        return dnnl_success;
    }
    const dnnl_dims_t one = {1};
    TRY(layout_create(&self->given[SCALE], 1, one, one));
    return add_argument(self, SCALE_ARGUMENT, view_of(&self->given[SCALE]), &self->alpha);
}

static dnnl_status_t create_matmul(product *self, const kb_gemm *p) {
    TRY(dnnl_engine_create(&self->engine, dnnl_cpu, 0));
    TRY(dnnl_stream_create(&self->stream, self->engine, dnnl_stream_default_flags));
    TRY(describe(self, p));
    TRY(bind_arguments(self));
    return dnnl_primitive_create(&self->matmul, self->description);
}

/* oneDNN's destructors accept NULL. */
static void release(void *state) {
    product *self = state;
    dnnl_primitive_destroy(self->matmul);
    for (int i = 0; i < self->argument_count; i++) {
        dnnl_memory_destroy(self->arguments[i].memory);
    }
    dnnl_primitive_desc_destroy(self->description);
    for (int role = 0; role < ROLE_COUNT; role++) {
        layout_destroy(&self->given[role]);
    }
    layout_destroy(&self->chosen_by_onednn);
    dnnl_post_ops_destroy(self->post_ops);
    dnnl_primitive_attr_destroy(self->attributes);
    dnnl_stream_destroy(self->stream);
    dnnl_engine_destroy(self->engine);
    free(self);
}

static int outcome_of(dnnl_status_t status) {
    return status == dnnl_success ? KB_OK : status == dnnl_out_of_memory ? KB_NO_MEMORY : KB_FAILED;
}

/* A primitive's call costs about 1 us more than dnnl_sgemm's, which also has a path for vectors. */
static bool suits_matmul(const kb_gemm *p) {
    const double products = p->alpha == 0 ? 0 : (double)p->m * (double)p->n * (double)p->k;
    if (p->batch != 1) {
        return p->batch > 0 && products > 0;
    }
    return products > 32 * 32 * 32 && (p->packed || (p->m > 1 && p->n > 1));
}

/* With k = 0, oneDNN leaves C as it was, where BLAS gives beta * C. Its callers must do that case themselves.
 */
static bool supports(const void *problem) {
    return ((const kb_gemm *)problem)->k > 0;
}

static int prepare(const void *problem, void **state) {
    const kb_gemm *p = problem;
    product *self = calloc(1, sizeof *self);
    if (!self) {
        return KB_NO_MEMORY;
    }
    assign_roles(p, self->operands);
    self->alpha = p->alpha;
    const dnnl_status_t status = suits_matmul(p) ? create_matmul(self, p) : dnnl_unimplemented;
    if (status != dnnl_success && status != dnnl_unimplemented) {
        release(self);
        return outcome_of(status);
    }
    *state = self;
    return KB_OK;
}

static dnnl_status_t run_sgemm(const product *self, const kb_gemm *p) {
    const operand *left = &self->operands[SOURCE], *right = &self->operands[WEIGHTS];
    for (int64_t i = 0; i < p->batch; i++) {
        TRY(dnnl_sgemm(left->transposed ? 'T' : 'N', right->transposed ? 'T' : 'N', left->rows, right->cols,
                       p->k, p->alpha, left->data + i * left->batch_stride, left->ld,
                       right->data + i * right->batch_stride, right->ld, p->beta,
                       p->c + i * p->batch_stride_c, p->ldc));
    }
    return dnnl_success;
}

static int run(const void *problem, void *state) {
    const product *self = state;
    return outcome_of(self->matmul ? execute(self, self->matmul, self->arguments, self->argument_count)
                                   : run_sgemm(self, problem));
}

static const kb_variant variants[] = {{.family = "gemm",
                                       .name = "onednn",
                                       .problem_size = sizeof(kb_gemm),
                                       .run = run,
                                       .supports = supports,
                                       .prepare = prepare,
                                       .release = release}};
KB_PLUGIN(variants)
