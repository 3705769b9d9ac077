#include "measure/bench.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/memory.h"
#include "family/calls.h"

void kb_bench_init(kb_bench *self, kb_trial *trial) {
    const kb_case *problem = trial->problem;
    *self = (kb_bench){.trial = trial,
                       .work = kb_family_work(problem->family, problem->values),
                       .last_draw = KB_SHARED_VALUES};
    (void)!getentropy(&self->secret.seed, sizeof self->secret.seed);
    kb_dataset_close(&trial->data);
    kb_stage_close(&trial->stage);
}

/* A family's functions may use OpenMP, on every CPU. */
static void spread_out(const kb_bench *self) {
    kb_pool *pool = self->trial->pool;
    kb_cpus_confine(0, (kb_cpu_list){pool->host.cpus, pool->host.cpu_count});
    if (self->trial->threads > 1) {
        kb_pool_rest(pool);
    }
}

/* Those threads must not go on spinning beside a kernel. */
static void join_workers(const kb_bench *self) {
    omp_pause_resource_all(omp_pause_soft);
    kb_cpus_confine(0, kb_pool_cpus(self->trial->pool, self->trial->threads));
}

static kb_placement common_placement(const kb_trial *trial) {
    kb_placement placement = {.position = KB_ALIGNED, .gap_pattern = KB_JUNK, .output_pattern = KB_JUNK};
    for (size_t i = 0; i < trial->entry_count; i++) {
        const kb_offer *offer = trial->entries[i].offer;
        if (trial->entries[i].timeable) {
            placement.alignment = kb_max(placement.alignment, offer->alignment);
            placement.overread = kb_max(placement.overread, offer->overread);
        }
    }
    return placement;
}

static bool varies(const kb_tensor *tensor) {
    return tensor->access & KB_READ && !tensor->constant;
}

/* The dataset, with the arrays that a fill may overwrite. A built-in family's can do without the constants.
 */
static kb_dataset for_filling(const kb_bench *self) {
    kb_dataset data = self->trial->data;
    for (int i = 0; i < data.stage->count; i++) {
        data.inputs[i] = data.is_guest || !data.stage->tensors[i].constant ? self->drawn[i] : NULL;
    }
    return data;
}

/* Set 0 is the ordinary values. A user's own inputs are restored, but never rotated. */
static void keep_refresh_sets(kb_bench *self) {
    kb_trial *trial = self->trial;
    kb_stage *stage = &trial->stage;
    kb_dataset other = for_filling(self);
    bool more = true;
    for (int set = 0; more; set++) {
        more = false;
        if (set > 0) {
            kb_dataset_draw_set(&other, set);
            self->draw = KB_NO_VALUES;
        }
        for (int i = 0; i < stage->count; i++) {
            const int sets = trial->problem->inputs[i] ? stage->tensors[i].access == KB_READ_WRITE
                                                       : kb_refresh_sets(&stage->tensors[i]);
            if (set < sets) {
                kb_stage_write(stage, i, set ? other.inputs[i] : trial->data.inputs[i]);
                kb_stage_keep_set(stage, i, set);
                self->works_between_calls = true;
                self->rotates = self->rotates || set > 0;
            }
            more = more || set + 1 < sets;
        }
    }
}

static void write_tensors(kb_bench *self) {
    self->trial->inputs_staged = false;
    self->works_between_calls = self->trial->problem->cold;
    kb_trial_stage(self->trial, common_placement(self->trial));
    keep_refresh_sets(self);
    join_workers(self);
}

/* A fill that gets no constants may leave other tensors alone too, so they start as the ordinary values. */
static bool make_room(kb_bench *self, kb_error *error) {
    const kb_trial *trial = self->trial;
    for (int i = 0; i < trial->stage.count; i++) {
        const kb_tensor *tensor = &trial->stage.tensors[i];
        const size_t bytes = (size_t)kb_tensor_bytes(tensor);
        if (tensor->access & KB_READ && !(self->drawn[i] = malloc(bytes + 1))) {
            return KB_FAIL(error, KB_EXIT_MACHINE,
                           "there is no memory for a second set of the case's inputs");
        }
        if (varies(tensor)) {
            memcpy(self->drawn[i], trial->data.inputs[i], bytes);
        }
    }
    return true;
}

bool kb_bench_open(kb_bench *self) {
    kb_trial *trial = self->trial;
    kb_error error;
    self->open = true;
    self->draw = self->solved = KB_NO_VALUES;
    trial->check = KB_TIMING_CHECK;
    kb_pool_rest(trial->pool);
    kb_arena_clear(&trial->pool->arena);
    if (!kb_trial_allocate(trial)) {
        return false;
    }
    if (!kb_dataset_fill_ordinary(&trial->data, &error) || !make_room(self, &error)) {
        kb_trial_abandon(trial, error.message);
        return false;
    }
    join_workers(self);
    write_tensors(self);
    return true;
}

void kb_bench_close(kb_bench *self) {
    for (size_t i = 0; i < self->trial->entry_count && self->open; i++) {
        kb_trial_release(self->trial, &self->trial->entries[i]);
    }
    kb_bench_suspend(self);
}

void kb_bench_suspend(kb_bench *self) {
    kb_trial *trial = self->trial;
    if (!self->open) {
        return;
    }
    for (int i = 0; i < KB_MAX_TENSORS; i++) {
        free(self->drawn[i]);
        self->drawn[i] = NULL;
    }
    kb_dataset_close(&trial->data);
    kb_stage_close(&trial->stage);
    /* The arena is another case's from here on. */
    memset(trial->stage.regions, 0, sizeof trial->stage.regions);
    spread_out(self);
    self->open = false;
}

bool kb_bench_change_pages(kb_bench *self) {
    kb_stage *stage = &self->trial->stage;
    kb_error error;
    if (!kb_stage_can_advance(stage)) {
        return true;
    }
    if (!kb_stage_advance(stage, &error)) {
        kb_trial_abandon(self->trial, error.message);
        return false;
    }
    write_tensors(self);
    return true;
}

int kb_bench_new_values(kb_bench *self) {
    return ++self->last_draw;
}

kb_dataset kb_bench_dataset(const kb_bench *self, int values) {
    kb_dataset data = self->trial->data;
    for (int i = 0; i < data.stage->count && values != KB_ORDINARY_VALUES; i++) {
        data.inputs[i] = varies(&data.stage->tensors[i]) ? self->drawn[i] : data.inputs[i];
    }
    return data;
}

/* Zeros, infinities and NaNs stay, and so do wider integers and those with a range, which may be indices. */
static bool can_nudge(const kb_tensor *tensor) {
    const bool is_byte = tensor->type == KB_U8 || tensor->type == KB_S8;
    return tensor->least == 0 && tensor->most == 0 &&
           (is_byte || kb_dtype_traits_of(tensor->type)->fraction_bits > 0);
}

static void nudge(const kb_tensor *tensor, const void *given, char *values, uint64_t stream) {
    const size_t size = kb_dtype_size(tensor->type);
    const double least =
        kb_dtype_is_integer(tensor->type) ? 2 : kb_dtype_traits_of(tensor->type)->least_normal;
    memcpy(values, given, (size_t)kb_tensor_bytes(tensor));
    for (int64_t i = 0, count = can_nudge(tensor) ? kb_tensor_elements(tensor) : 0; i < count; i++) {
        const double value = fabs(kb_element_get(tensor->type, given, i));
        if (value >= least && isfinite(value) && kb_random_at(stream, (uint64_t)i) & 1) {
            values[(size_t)i * size] ^= 1;
        }
    }
}

bool kb_bench_draw(kb_bench *self, int values) {
    const kb_stage *stage = &self->trial->stage;
    bool any = false;
    for (int i = 0; i < stage->count; i++) {
        const kb_tensor *tensor = &stage->tensors[i];
        any = any || (varies(tensor) && kb_tensor_elements(tensor) > 0 &&
                      (!self->trial->problem->inputs[i] || can_nudge(tensor)));
    }
    if (!any || self->draw == values) {
        return any;
    }
    kb_dataset other = for_filling(self);
    spread_out(self);
    const bool filled = kb_dataset_generate(&other, KB_FILL_RANDOM, 0, values);
    for (int i = 0; i < stage->count; i++) {
        if (self->trial->problem->inputs[i] && varies(&stage->tensors[i])) {
            nudge(&stage->tensors[i], self->trial->data.inputs[i], self->drawn[i],
                  kb_random_at(other.seed, (uint64_t)values));
        }
    }
    other = kb_bench_dataset(self, values);
    /* Built-in families' draws always go together, and looking through their constants would take long. */
    const bool in_doubt = other.is_guest || other.kind == KB_FILL_GIVEN;
    char *objection = filled && in_doubt ? kb_dataset_objection(&other) : NULL;
    join_workers(self);
    self->draw = filled && !objection ? values : KB_NO_VALUES;
    free(objection);
    return self->draw == values;
}

int kb_bench_values_in_place(kb_bench *self) {
    const kb_dataset *data = &self->trial->data;
    if (!self->rotates) {
        return KB_ORDINARY_VALUES;
    }
    for (int i = 0; i < data->stage->count; i++) {
        if (data->stage->windows[i].refresh_sets > 1) {
            kb_stage_read(data->stage, i, self->drawn[i]);
        } else if (varies(&data->stage->tensors[i])) {
            memcpy(self->drawn[i], data->inputs[i], (size_t)kb_tensor_bytes(&data->stage->tensors[i]));
        }
    }
    self->draw = kb_bench_new_values(self);
    return self->draw;
}

void kb_bench_solve(kb_bench *self, int values) {
    if (self->solved != values) {
        kb_dataset data = kb_bench_dataset(self, values);
        spread_out(self);
        kb_dataset_solve(&data);
        join_workers(self);
        self->solved = values;
    }
}

void kb_bench_reset_outputs(kb_bench *self) {
    const kb_stage *stage = &self->trial->stage;
    self->placements++;
    for (int i = 0; i < stage->count; i++) {
        if (stage->tensors[i].access == KB_WRITE) {
            kb_stage_write(stage, i, NULL);
        }
    }
}

void kb_bench_place(kb_bench *self, int values) {
    const kb_dataset data = kb_bench_dataset(self, values);
    kb_bench_reset_outputs(self);
    for (int i = 0; i < data.stage->count; i++) {
        if (varies(&data.stage->tensors[i])) {
            kb_stage_write(data.stage, i, data.inputs[i]);
        }
    }
}
