#include "check/advice.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "check/checks.h"
#include "check/edge_cases.h"
#include "check/edge_fit.h"
#include "check/pass.h"
#include "check/repeat.h"

enum {
    WHOLE_TILES = 768 /* a multiple of any usual tile */
};

static bool takes(const kb_case_run *origin, const kb_variant_info *variant, const kb_case *problem) {
    kb_case_run other;
    kb_case_run_open(&other, origin->pool, origin->settings, problem, origin->index);
    const bool taken = kb_run_passes(kb_case_run_add(&other, variant));
    kb_case_run_close(&other);
    return taken;
}

/* With the keys in `changed` as in the example; or without one, at their defaults or as round sizes. */
static bool takes_changed(const kb_case_run *origin, const kb_variant_info *variant, uint64_t changed,
                          const kb_case *example) {
    kb_case_builder builder = kb_case_builder_of(origin->problem);
    const kb_case_builder model = example ? kb_case_builder_of(example) : (kb_case_builder){.threads = 1};
    builder.threads = changed >> KB_KEY_THREADS & 1 ? model.threads : origin->threads;
    for (int i = 0; i < builder.family->field_count; i++) {
        if (changed >> i & 1 && example) {
            builder.rules[i] = model.rules[i];
            builder.values[i] = model.values[i];
        } else if (changed >> i & 1) {
            kb_case_builder_set(&builder, i, builder.family->fields[i].fallback ? KB_AT_DEFAULT : KB_AT_VALUE,
                                WHOLE_TILES);
        }
    }
    kb_case problem;
    return kb_case_builder_finish(&builder, &problem) && takes(origin, variant, &problem);
}

/* Of keys whose change makes it take the case, those that it can't do without. One may free another. */
static uint64_t fewest_keys(const kb_case_run *origin, const kb_variant_info *variant, uint64_t keys,
                            const kb_case *example) {
    for (uint64_t before = 0; keys != before;) {
        before = keys;
        for (int key = 0; key < KB_CONDITION_KEYS; key++) {
            const uint64_t rest = keys & ~((uint64_t)1 << key);
            keys = rest != keys && takes_changed(origin, variant, rest, example) ? rest : keys;
        }
    }
    return keys;
}

/* What stands between this case and the first of the edge sweep that the variant takes, or 0. */
static uint64_t blame_by_example(const kb_case_run *origin, const kb_variant_info *variant) {
    const kb_family *family = origin->problem->family;
    const uint64_t all = (((uint64_t)1 << family->field_count) - 1) | (uint64_t)1 << KB_KEY_THREADS;
    kb_cases examples = {0};
    uint64_t blamed = 0;
    kb_sweep(family, KB_LEVEL_QUICK, KB_DEFAULT_SEED, &examples, &(kb_error){0});
    for (size_t i = 0; i < examples.count && !blamed && !kb_interrupted(); i++) {
        if (!kb_case_is_huge(&examples.items[i]) && takes(origin, variant, &examples.items[i])) {
            blamed = fewest_keys(origin, variant, all, &examples.items[i]);
        }
    }
    kb_cases_free(&examples);
    return blamed;
}

/* A variant for another type needs no more than that word changed. */
static uint64_t blame_one_word(const kb_case_run *origin, const kb_variant_info *variant) {
    const kb_family *family = origin->problem->family;
    for (int i = 0; i < family->field_count; i++) {
        for (int word = 0; family->fields[i].type == KB_FIELD_WORD && family->fields[i].words[word]; word++) {
            kb_case_builder builder = kb_case_builder_of(origin->problem);
            kb_case problem;
            kb_case_builder_set(&builder, i, KB_AT_VALUE, word);
            if (kb_case_builder_finish(&builder, &problem) && takes(origin, variant, &problem)) {
                return (uint64_t)1 << i;
            }
        }
    }
    return 0;
}

static uint64_t blame_keys(const kb_case_run *origin, const kb_variant_info *variant) {
    const kb_family *family = origin->problem->family;
    uint64_t settings = (uint64_t)(origin->threads != 1) << KB_KEY_THREADS, sizes = 0;
    for (int i = 0; i < family->field_count; i++) {
        const kb_field *field = &family->fields[i];
        settings |= (uint64_t)(field->fallback && !kb_case_is_at_default(origin->problem, i)) << i;
        sizes |= (uint64_t)(!field->fallback && field->type == KB_FIELD_INT) << i;
    }
    const uint64_t word = blame_one_word(origin, variant);
    return word                                             ? word
           : takes_changed(origin, variant, settings, NULL) ? fewest_keys(origin, variant, settings, NULL)
           : takes_changed(origin, variant, settings | sizes, NULL)
               ? fewest_keys(origin, variant, settings | sizes, NULL)
               : blame_by_example(origin, variant);
}

void kb_explain_declined(const kb_case_run *case_run, kb_variant_run *run) {
    if (run->result.status != KB_STATUS_SKIP ||
        strncmp(run->result.reason, "the variant ", strlen("the variant ")) != 0) {
        return;
    }
    const uint64_t blamed = blame_keys(case_run, run->variant);
    kb_strings names = {0};
    for (int key = 0; key < KB_CONDITION_KEYS; key++) {
        if (blamed >> key & 1) {
            kb_strings_add(&names, kb_key_field(case_run->problem->family, key)->name);
        }
    }
    char *list = kb_strings_join(&names, ", ");
    char *reason = kb_format("%s%s%s", run->result.reason,
                             names.count ? KB_DECLINED_FOR : ", nor any other that was tried", list);
    free(run->result.reason);
    run->result.reason = reason;
    free(list);
    kb_strings_free(&names);
}

static bool passes_under(const kb_case_run *origin, const kb_variant_info *variant, const kb_case *problem,
                         kb_settings settings) {
    settings.dump = NULL;
    kb_case_run other;
    kb_case_run_open(&other, origin->pool, &settings, problem, origin->index);
    const kb_variant_run *run = kb_case_run_add(&other, variant);
    kb_error ignored;
    const bool passes = kb_check_case(&other, &ignored) && kb_run_passes(run) && !kb_interrupted();
    kb_case_run_close(&other);
    return passes;
}

bool kb_fails_only_on_nan(kb_case_run *case_run, const kb_variant_run *run) {
    const kb_failure *failure = &run->result.failure;
    kb_settings settings = *case_run->settings;
    settings.finite = true;
    case_run->inputs_placed = false;
    return run->result.status == KB_STATUS_FAIL && failure->kind == KB_FAILURE_MISMATCH &&
           !case_run->settings->finite && strcmp(failure->check, kb_check_names[KB_CHECK_SPECIAL]) == 0 &&
           passes_under(case_run, run->variant, case_run->problem, settings);
}

/* On the same case with another word in a field that the call holds. Special values are a matter apart. */
static bool passes_with(const kb_case_run *origin, const kb_variant_info *variant, kb_domain domain,
                        int field, int word) {
    kb_case_builder builder = kb_case_builder_of(origin->problem);
    builder.threads = origin->threads;
    kb_case_builder_set(&builder, field, KB_AT_VALUE, word);
    kb_case problem;
    if (word == origin->problem->values[field].whole || !kb_case_builder_finish(&builder, &problem)) {
        return false;
    }
    domain.held &= ~((uint64_t)1 << field);
    kb_domains domains = {&domain, 1};
    kb_settings settings = *origin->settings;
    settings.domains = &domains;
    settings.skipped[KB_CHECK_SPECIAL] = settings.skipped[KB_CHECK_REPEAT] = true;
    return passes_under(origin, variant, &problem, settings);
}

/* A function may be right for another form of the operation than the default. Allocated, or NULL. */
static char *other_form(const kb_case_run *origin, const kb_variant_run *run, const kb_domain *domain) {
    if (run->result.failure.kind != KB_FAILURE_MISMATCH || origin->problem->once ||
        kb_case_has_files(origin->problem) ||
        (strcmp(run->result.failure.check, kb_check_names[KB_CHECK_RANDOM]) != 0 &&
         strcmp(run->result.failure.check, kb_check_names[KB_CHECK_EXACT]) != 0)) {
        return NULL;
    }
    for (int i = 0; i < domain->family->field_count; i++) {
        const kb_field *field = &domain->family->fields[i];
        for (int word = 0; domain->held >> i & 1 && field->type == KB_FIELD_WORD && field->words[word];
             word++) {
            if (passes_with(origin, run->variant, *domain, i, word)) {
                return kb_format("it fits %s=%s; if that is meant, say --where %s=%s", field->name,
                                 field->words[word], field->name, field->words[word]);
            }
        }
    }
    return NULL;
}

void kb_suggest_option(const kb_case_run *case_run, kb_variant_run *run) {
    const kb_family *family = case_run->problem->family;
    const kb_domain *domain = kb_domain_of_variant(case_run->settings, family, run->variant);
    if (!domain || !domain->variant) {
        return;
    }
    const char *message = run->result.failure.message;
    /* The option changes only the inputs of `special`, so one of those must feed the wrong element. */
    const bool meets_non_finite =
        strcmp(run->result.failure.check, kb_check_names[KB_CHECK_SPECIAL]) == 0 &&
        (strstr(message, " = nan") || strstr(message, " = inf") || strstr(message, " = -inf"));
    const int beta = kb_key_find(family, "beta");
    const char *option = meets_non_finite && !case_run->settings->finite        ? "--values finite"
                         : strstr(message, "unaligned address")                 ? "--allow alignment=BYTES"
                         : run->overread_unit                                   ? "--allow overread=BYTES"
                         : strstr(run->result.failure.signature, KB_OVERLAPPED) ? "--allow not_reentrant"
                         : strstr(message, "only added to") && beta >= 0 && domain->held >> beta & 1
                             ? "--where beta=1"
                             : NULL;
    char *remark = option ? kb_format("if that is meant, say %s", option) : other_form(case_run, run, domain);
    if (remark) {
        kb_extend_failure(run, remark);
        free(remark);
    }
}
