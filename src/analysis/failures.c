#include "analysis/failures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"

enum {
    MOST_TRAITS = 3,
    WIDEST_BLOCK = 256,
};

/* That any of the traits tried would fit as well, had the failures fallen at random. */
static const double MOST_CHANCE = 1e-3;

/* Of two that fit equally, the earlier is named. */
typedef enum relation {
    EQUALS,
    IS_MULTIPLE,
    IS_NO_MULTIPLE,
    IS_SET,
    IS_DEFAULT,
    AT_LEAST,
    AT_MOST,
} relation;

typedef struct trait {
    relation relation;
    const cJSON *example; /* the field, in a failing case */
    double number;
} trait;

/* One field of one case. */
typedef struct cell {
    const cJSON *value; /* or NULL */
    bool set;           /* the id names it, so it isn't the default */
} cell;

typedef struct search {
    const kb_result **cases; /* the failing ones, then the passing ones that have each trait so far */
    size_t failed, count;
    size_t tried;
    trait best;
    size_t best_passing; /* how many passing cases have it too */
} search;

static cell cell_of(const kb_result *result, const char *field) {
    cell found = {.value = kb_json_get(result->params, field)};
    const size_t length = strlen(field);
    for (const char *at = strchr(result->case_id, ':'); at && !found.set; at = strchr(at + 1, ',')) {
        found.set = strncmp(at + 1, field, length) == 0 && at[1 + length] == '=';
    }
    return found;
}

/* NAN unless it is a number. Whole ones are kept as text, with every digit. */
static double number_of(const cJSON *value) {
    return cJSON_IsRaw(value) ? strtod(value->valuestring, NULL) : cJSON_GetNumberValue(value);
}

static bool has(const trait *self, cell field) {
    const double number = number_of(field.value), rest = fabs(fmod(number, self->number));
    switch (self->relation) {
    case EQUALS:
        return isnan(number) ? cJSON_Compare(field.value, self->example, true)
                             : number == number_of(self->example);
    case IS_MULTIPLE:
        return rest == 0;
    case IS_NO_MULTIPLE:
        return rest >= 1 && rest == floor(rest);
    case IS_SET:
        return field.set;
    case IS_DEFAULT:
        return !field.set;
    case AT_LEAST:
        return number >= self->number;
    default:
        return number <= self->number;
    }
}

static void try_trait(search *self, const cell *column, trait candidate) {
    size_t passing = 0;
    self->tried++;
    for (size_t i = 0; i < self->count; i++) {
        const bool fits = has(&candidate, column[i]);
        if (!fits && i < self->failed) {
            return;
        }
        /* 0 is a multiple of everything, but an empty case that passes says nothing about tails. */
        const bool empty = candidate.relation == IS_NO_MULTIPLE && number_of(column[i].value) == 0;
        passing += (fits || empty) && i >= self->failed;
    }
    if (passing < self->best_passing ||
        (passing == self->best_passing && candidate.relation < self->best.relation)) {
        self->best = candidate;
        self->best_passing = passing;
    }
}

static void try_field(search *self, const cJSON *example) {
    cell *column = kb_alloc(self->count, sizeof *column);
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < self->count; i++) {
        column[i] = cell_of(self->cases[i], example->string);
        least = i < self->failed ? fmin(least, number_of(column[i].value)) : least;
        most = i < self->failed ? fmax(most, number_of(column[i].value)) : most;
    }
    try_trait(self, column, (trait){EQUALS, example, NAN});
    try_trait(self, column, (trait){IS_SET, example, NAN});
    try_trait(self, column, (trait){IS_DEFAULT, example, NAN});
    if (least < most) {
        for (int block = 2; block <= WIDEST_BLOCK; block *= 2) {
            try_trait(self, column, (trait){IS_MULTIPLE, example, block});
            try_trait(self, column, (trait){IS_NO_MULTIPLE, example, block});
        }
        try_trait(self, column, (trait){AT_LEAST, example, least});
        try_trait(self, column, (trait){AT_MOST, example, most});
    }
    free(column);
}

/* Finds the trait of all failing cases that the fewest passing ones have. */
static bool find_trait(search *self) {
    const size_t passing = self->count - self->failed;
    self->tried = 0;
    self->best_passing = passing;
    const cJSON *field = NULL;
    cJSON_ArrayForEach (field, self->cases[0]->params) {
        if (field->string) {
            try_field(self, field);
        }
    }
    /* Fisher's exact test, with Bonferroni's correction. */
    double chance = (double)self->tried;
    for (size_t i = 0; i < self->failed; i++) {
        chance *= (double)(self->failed + self->best_passing - i) / (double)(self->count - i);
    }
    return self->best_passing < passing && 3 * self->best_passing <= 2 * passing && chance < MOST_CHANCE;
}

static void keep_cases_with(search *self, const trait *chosen) {
    size_t kept = self->failed;
    for (size_t i = self->failed; i < self->count; i++) {
        if (has(chosen, cell_of(self->cases[i], chosen->example->string))) {
            self->cases[kept++] = self->cases[i];
        }
    }
    self->count = kept;
}

static char *in_words(const trait *self) {
    const char *field = self->example->string;
    const bool multiple = self->relation == IS_MULTIPLE;
    if (self->relation == EQUALS) {
        char *json = kb_must(cJSON_PrintUnformatted(self->example));
        const char *word = cJSON_GetStringValue(self->example);
        char *text = kb_format("%s is %s", field, word && *word ? word : json);
        cJSON_free(json);
        return text;
    }
    if (self->relation == IS_SET || self->relation == IS_DEFAULT) {
        return kb_format("%s is %sthe default", field, self->relation == IS_SET ? "not " : "");
    }
    if (self->relation == AT_LEAST || self->relation == AT_MOST) {
        return kb_format("%s is at %s %.15g", field, self->relation == AT_LEAST ? "least" : "most",
                         self->number);
    }
    return self->number == 2
               ? kb_format("%s is %s", field, multiple ? "even" : "odd")
               : kb_format("%s is %sa multiple of %g", field, multiple ? "" : "not ", self->number);
}

/* NULL unless the traits set the failures apart far better than chance would. */
static char *common_traits(const kb_group *failed, const kb_group *passed) {
    if (!passed) {
        return NULL;
    }
    search self = {.failed = failed->count, .count = failed->count + passed->count};
    self.cases = kb_alloc(self.count, sizeof(kb_result *));
    for (size_t i = 0; i < self.count; i++) {
        self.cases[i] = i < self.failed ? failed->members[i] : passed->members[i - self.failed];
    }
    kb_strings traits = {0};
    /* Once nine in ten fail, more traits would only name the cases that have nothing to compute. */
    while (traits.count < MOST_TRAITS && (!traits.count || 10 * self.failed < 9 * self.count) &&
           find_trait(&self)) {
        KB_APPEND(traits.items, traits.count, in_words(&self.best));
        keep_cases_with(&self, &self.best);
    }
    char *words = kb_strings_join(&traits, " and "), *text = NULL;
    /* If nearly all such cases pass, the cause is something else. */
    if (traits.count && 8 * self.failed >= self.count) {
        text = kb_format("only when %s: %zu such cases fail this way, and %zu pass", words, self.failed,
                         self.count - self.failed);
    }
    free(words);
    kb_strings_free(&traits);
    free((void *)self.cases);
    return text;
}

/* `failures` are those of one family and variant. */
static void add_bugs(kb_bugs *bugs, const kb_group *failures, const kb_groups *passes) {
    kb_groups alike = {0};
    for (size_t i = 0; i < failures->count; i++) {
        const kb_result *result = failures->members[i];
        const char *signature = result->failure.signature;
        kb_groups_add(&alike, KB_KEY(signature ? signature : kb_failure_kind_name(result->failure.kind)),
                      result);
    }
    for (size_t i = 0; i < alike.count; i++) {
        kb_bug bug = {.traits = common_traits(alike.items[i], kb_groups_find(passes, failures->key))};
        for (size_t m = 0; m < alike.items[i]->count; m++) {
            KB_APPEND(bug.results.members, bug.results.count, alike.items[i]->members[m]);
        }
        KB_APPEND(bugs->items, bugs->count, bug);
    }
    kb_groups_free(&alike);
}

kb_bugs kb_bugs_of(const kb_report *report) {
    kb_groups passes = {0}, ordinary = {0}, special = {0};
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        const char *check = result->failure.check;
        const kb_key variant = KB_KEY(result->family, result->variant);
        if (result->status == KB_STATUS_FAIL) {
            kb_groups_add(check && strcmp(check, "special") == 0 ? &special : &ordinary, variant, result);
        } else if (result->status == KB_STATUS_PASS) {
            kb_groups_add(&passes, variant, result);
        }
    }
    kb_bugs bugs = {0};
    for (size_t i = 0; i < ordinary.count + special.count; i++) {
        add_bugs(&bugs, i < ordinary.count ? ordinary.items[i] : special.items[i - ordinary.count], &passes);
    }
    kb_groups_free(&special);
    kb_groups_free(&ordinary);
    kb_groups_free(&passes);
    return bugs;
}

void kb_bugs_free(kb_bugs *bugs) {
    for (size_t i = 0; i < bugs->count; i++) {
        free(bugs->items[i].results.members);
        free(bugs->items[i].traits);
    }
    free(bugs->items);
    *bugs = (kb_bugs){0};
}
