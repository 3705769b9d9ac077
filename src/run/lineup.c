#include "run/lineup.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "registry.h"
#include "report/coverage.h"
#include "spec/words.h"

/* A hang costs seconds and a crash milliseconds: three hangs or twelve crashes are enough. */
enum {
    MOST_STRIKES = 12,
    STRIKES_PER_HANG = 4
};

static bool is_best(const char *pattern) {
    return kb_word_is(pattern, "best");
}

static bool is_builtin(const kb_offer *offer) {
    return !offer->provider->library;
}

static bool chooses(const char *pattern, const kb_offer *offer) {
    return is_best(pattern) || fnmatch(pattern, offer->name, FNM_CASEFOLD) == 0;
}

static bool is_chosen(const kb_lineup *lineup, const kb_offer *offer) {
    for (size_t i = 0; i < lineup->patterns->count; i++) {
        if (chooses(lineup->patterns->items[i], offer)) {
            return true;
        }
    }
    return lineup->patterns->count == 0;
}

void kb_lineup_add(kb_lineup *lineup, const kb_provider *provider) {
    for (size_t i = 0; i < provider->offer_count; i++) {
        const kb_offer *offer = &provider->offers[i];
        bool always = lineup->patterns->count == 0;
        for (size_t p = 0; p < lineup->patterns->count; p++) {
            const char *pattern = lineup->patterns->items[p];
            always = always || (chooses(pattern, offer) && !(is_best(pattern) && is_builtin(offer)));
        }
        if (is_chosen(lineup, offer) && !offer->unusable) {
            KB_APPEND(lineup->members, lineup->count, (kb_member){.offer = offer, .always = always});
        }
    }
}

void kb_lineup_note_left_out(const kb_lineup *lineup, const kb_provider *provider) {
    for (size_t i = 0; i < provider->offer_count; i++) {
        const kb_offer *offer = &provider->offers[i];
        if (offer->unusable && !is_builtin(offer) && is_chosen(lineup, offer)) {
            kb_note("%s of %s is left out: it needs %s, and %s", offer->name, offer->family, offer->isa,
                    offer->unusable);
        }
    }
}

void kb_lineup_absorb(kb_lineup *lineup, const kb_lineup *other) {
    for (size_t i = 0; i < lineup->count && i < other->count; i++) {
        kb_member *member = &lineup->members[i];
        member->ran = member->ran || other->members[i].ran;
        member->skip_reason =
            member->skip_reason ? member->skip_reason : kb_copy(other->members[i].skip_reason);
    }
}

void kb_lineup_free(kb_lineup *lineup) {
    for (size_t i = 0; i < lineup->count; i++) {
        free(lineup->members[i].skip_reason);
        kb_strings_free(&lineup->members[i].signatures);
    }
    free(lineup->members);
}

/* The members that one argument stands for: a pattern's, a provider's, or with neither, all. */
typedef struct group {
    const char *pattern;
    const kb_provider *provider;
} group;

/* One that ran, else one that was skipped, else any; or NULL. */
static const kb_member *spokesman(const kb_lineup *lineup, group of) {
    const kb_member *found = NULL;
    for (size_t i = 0; i < lineup->count; i++) {
        const kb_member *member = &lineup->members[i];
        const bool belongs = (!of.pattern || chooses(of.pattern, member->offer)) &&
                             (!of.provider || member->offer->provider == of.provider);
        if (belongs && (!found || (!found->ran && (member->ran || member->skip_reason)))) {
            found = member;
        }
    }
    return found;
}

static bool refuse_pattern(const kb_pool *pool, const char *pattern, kb_error *error) {
    kb_strings names = {0};
    for (size_t p = 0; p < pool->provider_count; p++) {
        for (size_t i = 0; i < pool->providers[p]->offer_count; i++) {
            const kb_offer *offer = &pool->providers[p]->offers[i];
            if (chooses(pattern, offer)) {
                kb_strings_free(&names);
                return KB_FAIL(error, KB_EXIT_USAGE, "--variant %s can run no case: %s needs %s, and %s",
                               pattern, offer->name, offer->isa, offer->unusable);
            }
            if (!offer->unusable) {
                kb_strings_add_once(&names, offer->name);
            }
        }
    }
    kb_strings_add(&names, "best");
    return kb_fail_unknown(error, "variant", pattern, &names);
}

static bool has_variant_for(const kb_provider *provider, const kb_provider *lender) {
    for (size_t i = 0; i < provider->offer_count; i++) {
        const kb_guest *guest = kb_guest_of(kb_family_find(provider->offers[i].family));
        if (guest && strcmp(guest->library, lender->library) == 0) {
            return true;
        }
    }
    return false;
}

/* A library with a family need not run a case if another library needs that family, or if --variant says
 * what is to run, as in a reproducer. */
static bool must_run(const kb_lineup *lineup, const kb_provider *provider) {
    if (!provider->library || !kb_provider_has_families(provider)) {
        return provider->library != NULL;
    }
    for (size_t i = 0; i < lineup->count; i++) {
        const kb_provider *other = lineup->members[i].offer->provider;
        if (other != provider && has_variant_for(other, provider)) {
            return false;
        }
    }
    return lineup->patterns->count == 0;
}

static bool refuse_library(const kb_provider *provider, kb_error *error) {
    if (provider->offer_count == 0) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "library %s would run no case: it lacks KB_PLUGIN, and no other --lib has a usable "
                       "variant of its family",
                       provider->argument);
    }
    for (size_t i = 0; i < provider->offer_count; i++) {
        if (!provider->offers[i].unusable) {
            return KB_FAIL(error, KB_EXIT_USAGE,
                           "library %s would run no case: --variant leaves out all that it has, such as %s",
                           provider->argument, provider->offers[i].name);
        }
    }
    return KB_FAIL(error, KB_EXIT_USAGE,
                   "library %s can run no case: none of its variants has an ISA that is usable here",
                   provider->argument);
}

static bool names_are_unique(const kb_pool *pool, size_t index, kb_error *error) {
    const kb_provider *provider = pool->providers[index];
    for (size_t i = 0; i < provider->offer_count * index; i++) {
        const kb_offer *offer = &provider->offers[i / index];
        const kb_provider *earlier = pool->providers[i % index];
        if (kb_provider_find(earlier, offer->family, offer->name)) {
            return KB_FAIL(error, KB_EXIT_USAGE,
                           "library %s: duplicate name: %s already has a variant %s of %s; tell them apart "
                           "with --lib LABEL=PATH",
                           provider->argument, earlier->argument ? earlier->argument : "kbench", offer->name,
                           offer->family);
        }
    }
    return true;
}

bool kb_lineup_validate_patterns(const kb_lineup *lineup, const kb_pool *pool, kb_error *error) {
    for (size_t i = 0; i < lineup->patterns->count; i++) {
        if (!spokesman(lineup, (group){.pattern = lineup->patterns->items[i]})) {
            return refuse_pattern(pool, lineup->patterns->items[i], error);
        }
    }
    return true;
}

bool kb_lineup_validate_libraries(const kb_lineup *lineup, const kb_pool *pool, kb_error *error) {
    for (size_t i = 0; i < pool->provider_count; i++) {
        const kb_provider *provider = pool->providers[i];
        if (!names_are_unique(pool, i, error)) {
            return false;
        }
        if (must_run(lineup, provider) && !spokesman(lineup, (group){.provider = provider})) {
            return refuse_library(provider, error);
        }
    }
    return true;
}

static void add_if_idle(const kb_lineup *lineup, group of, const char *option, const char *argument,
                        cJSON *idle) {
    const kb_member *member = spokesman(lineup, of);
    char *who = kb_format("%s%s", option, argument);
    if (!(member && member->ran) && !kb_json_get(idle, who)) {
        const char *reason = member ? member->skip_reason : NULL;
        cJSON_AddItemToObject(idle, who, reason ? cJSON_CreateString(reason) : cJSON_CreateFalse());
    }
    free(who);
}

static cJSON *find_idle(const kb_lineup *lineup) {
    cJSON *idle = kb_must(cJSON_CreateObject());
    for (size_t i = 0; i < lineup->count; i++) {
        const kb_provider *provider = lineup->members[i].offer->provider;
        if (must_run(lineup, provider)) {
            add_if_idle(lineup, (group){.provider = provider}, "library ", provider->argument, idle);
        }
    }
    for (size_t i = 0; i < lineup->patterns->count; i++) {
        const char *pattern = lineup->patterns->items[i];
        add_if_idle(lineup, (group){.pattern = pattern}, "--variant ", pattern, idle);
    }
    add_if_idle(lineup, (group){0}, "kbench", "", idle);
    return idle;
}

bool kb_lineup_audit(const kb_lineup *lineup, const kb_shard *shard, kb_error *error) {
    cJSON *idle = find_idle(lineup);
    const bool passes = !idle->child || shard->count;
    if (!passes) {
        char *message = kb_idle_message(idle->child);
        kb_error_set(error, KB_EXIT_USAGE, "%s", message);
        free(message);
    }
    cJSON_Delete(idle);
    return passes;
}

cJSON *kb_lineup_shard_json(const kb_lineup *lineup, const kb_shard *shard) {
    cJSON *json = kb_shard_json(shard);
    if (json) {
        cJSON_AddItemToObject(json, "idle", find_idle(lineup));
    }
    return json;
}

static bool is_of_family(const kb_member *member, const kb_trial *trial) {
    return strcmp(member->offer->family, trial->problem->family->name) == 0;
}

static bool supports(kb_trial *trial, const kb_member *member) {
    const bool declined = kb_trial_enter(trial, member->offer)->result.status == KB_STATUS_SKIP;
    kb_trial_drop_last(trial);
    return !declined;
}

/* A build lists its variants from the lowest ISA to the highest. */
static bool is_best_for(const kb_lineup *lineup, size_t index, kb_trial *trial) {
    const kb_member *member = &lineup->members[index];
    for (size_t i = index + 1; i < lineup->count; i++) {
        const kb_member *higher = &lineup->members[i];
        if (higher->offer->provider == member->offer->provider && is_of_family(higher, trial) &&
            supports(trial, higher)) {
            return false;
        }
    }
    return supports(trial, member);
}

void kb_lineup_enter(const kb_lineup *lineup, kb_trial *trial) {
    for (size_t i = 0; i < lineup->count; i++) {
        const kb_member *member = &lineup->members[i];
        if (!is_of_family(member, trial) || !(member->always || is_best_for(lineup, i, trial))) {
            continue;
        }
        if (lineup->gives_up && member->strikes >= MOST_STRIKES) {
            kb_trial_excuse(trial, member->offer, "given up, as it hangs or crashes again and again");
        } else {
            kb_trial_enter(trial, member->offer);
        }
    }
}

static bool record(kb_member *member, const kb_result *result) {
    if (result->status == KB_STATUS_SKIP) {
        free(member->skip_reason);
        member->skip_reason = kb_copy(result->reason);
        return false;
    }
    member->ran = true;
    if (result->status != KB_STATUS_FAIL) {
        return false;
    }
    member->strikes += result->failure.kind == KB_FAILURE_TIMEOUT ? STRIKES_PER_HANG
                                                                  : result->failure.kind == KB_FAILURE_CRASH;
    const size_t known = member->signatures.count;
    kb_strings_add_once(&member->signatures, result->failure.signature);
    return member->signatures.count > known;
}

bool kb_lineup_record(kb_lineup *lineup, const kb_entry *entry) {
    for (size_t i = 0; i < lineup->count; i++) {
        if (lineup->members[i].offer == entry->offer) {
            return record(&lineup->members[i], &entry->result) && entry->offer->provider != lineup->unshrunk;
        }
    }
    return false;
}
