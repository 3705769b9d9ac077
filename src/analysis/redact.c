#include "analysis/redact.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/words.h"

/* What the copy owns. It borrows the rest from the documents. */
typedef struct redaction {
    kb_groups known; /* from a text to its rewriting: a sweep names its library in every result */
    void **blocks;
    size_t block_count;
    cJSON *trees;
} redaction;

static void *own(redaction *self, void *block) {
    KB_APPEND(self->blocks, self->block_count, block);
    return block;
}

static void *copy_array(redaction *self, const void *items, size_t count, size_t size) {
    return count ? memcpy(own(self, kb_alloc(count, size)), items, count * size) : NULL;
}

static void hide(redaction *self, char **text) {
    if (*text && strchr(*text, '/')) {
        if (!kb_groups_find(&self->known, KB_KEY(*text))) {
            kb_groups_add(&self->known, KB_KEY(*text), own(self, kb_paths_hidden(*text)));
        }
        *text = (char *)kb_groups_find(&self->known, KB_KEY(*text))->members[0];
    }
}

static void hide_list(redaction *self, kb_strings *list) {
    list->items = copy_array(self, list->items, list->count, sizeof *list->items);
    for (size_t i = 0; i < list->count; i++) {
        hide(self, &list->items[i]);
    }
}

static void replace(char **text, char *(*rewrite)(const char *)) {
    char *written = *text;
    *text = written ? rewrite(written) : NULL;
    free(written);
}

static void rewrite_tree(cJSON *tree, char *(*rewrite)(const char *)) {
    static const char *const users_words[] = {"label", "accept", "subject", NULL};
    for (cJSON *item = tree ? tree->child : NULL; item; item = item->next) {
        if (!item->string || kb_word_index(item->string, users_words) < 0) {
            replace(&item->string, rewrite);
            replace(&item->valuestring, rewrite);
            rewrite_tree(item, rewrite);
        }
    }
}

void kb_redact_tree(cJSON *tree) {
    rewrite_tree(tree, kb_paths_hidden);
}

static cJSON *copy_tree(redaction *self, cJSON **tree) {
    if (*tree) {
        *tree = kb_must(cJSON_Duplicate(*tree, true));
        cJSON_AddItemToArray(self->trees, *tree);
    }
    return *tree;
}

static void hide_trees(redaction *self, cJSON **const *trees) {
    for (; *trees; trees++) {
        kb_redact_tree(copy_tree(self, *trees));
    }
}

/* What is stored beside a rewritten option, or else the hash of the option itself. */
static kb_id_key option_key(const cJSON *options, const char *name) {
    const cJSON *value = kb_json_get(options, name);
    char *line = value ? kb_json_line(value) : NULL;
    kb_id_key key = kb_id_key_of(line ? line : "");
    const char *stored = kb_json_string(kb_json_get(options, "keys"), name, NULL);
    if (stored) {
        snprintf(key.text, sizeof key.text, "%s", stored);
    }
    free(line);
    return key;
}

bool kb_given_alike(const cJSON *first, const cJSON *second, const char *name) {
    return strcmp(name, "keys") == 0 ||
           strcmp(option_key(first, name).text, option_key(second, name).text) == 0;
}

static void hide_options(redaction *self, cJSON **options) {
    const cJSON *given = *options, *option = NULL;
    kb_redact_tree(copy_tree(self, options));
    cJSON *keys = kb_must(cJSON_CreateObject());
    cJSON_ArrayForEach (option, given) {
        if (!kb_given_alike(given, *options, option->string)) {
            kb_json_add_text(keys, option->string, option_key(given, option->string).text);
        }
    }
    if (keys->child) {
        cJSON_AddItemToObject(*options, "keys", keys);
    } else {
        cJSON_Delete(keys);
    }
}

static void shorten_id(redaction *self, char **id) {
    if (*id && strchr(*id, '/')) {
        *id = own(self, kb_id_shortened(*id));
    }
}

static void hide_in_failure(redaction *self, kb_failure *failure) {
    shorten_id(self, &failure->shrunk);
    hide(self, &failure->message);
    hide(self, &failure->signature);
}

static void hide_in_report(redaction *self, kb_report *report) {
    hide(self, &report->stop_reason);
    hide(self, &report->usage_error);
    hide_options(self, &report->options);
    hide_trees(self,
               (cJSON * *[]){&report->machine, &report->build, &report->libraries, &report->shard, NULL});
    report->results = copy_array(self, report->results, report->result_count, sizeof *report->results);
    for (size_t i = 0; i < report->result_count; i++) {
        kb_result *result = &report->results[i];
        result->case_key = kb_id_key_of(result->case_id);
        shorten_id(self, &result->case_id);
        hide(self, &result->library);
        hide(self, &result->reason);
        hide_list(self, &result->warnings);
        hide_in_failure(self, &result->failure);
        /* Scripts open these. */
        rewrite_tree(copy_tree(self, &result->dump), kb_paths_shortened);
    }
}

static void hide_in_comparison(redaction *self, kb_comparison *comparison) {
    hide(self, &comparison->stop_reason);
    hide(self, &comparison->usage_error);
    hide_options(self, &comparison->options);
    hide_trees(self, (cJSON * *[]){&comparison->machine, &comparison->build, &comparison->old_side,
                                   &comparison->new_side, &comparison->shard, NULL});
    hide_list(self, &comparison->errors);
    hide_list(self, &comparison->warnings);
    hide_list(self, &comparison->notes);
    comparison->changes =
        copy_array(self, comparison->changes, comparison->change_count, sizeof *comparison->changes);
    for (size_t i = 0; i < comparison->change_count; i++) {
        shorten_id(self, &comparison->changes[i].case_id);
        hide(self, &comparison->changes[i].note);
        hide_in_failure(self, &comparison->changes[i].failure);
    }
}

void kb_write_redacted(void (*write)(FILE *, const kb_documents *), FILE *out,
                       const kb_documents *documents) {
    if (documents->stored) {
        write(out, documents);
        return;
    }
    redaction self = {.trees = kb_must(cJSON_CreateArray())};
    kb_documents copy = *documents;
    kb_report *reports = copy_array(&self, copy.reports, copy.report_count, sizeof *reports);
    kb_comparison *comparisons =
        copy_array(&self, copy.comparisons, copy.comparison_count, sizeof *comparisons);
    for (size_t i = 0; i < copy.report_count; i++) {
        hide_in_report(&self, &reports[i]);
    }
    for (size_t i = 0; i < copy.comparison_count; i++) {
        hide_in_comparison(&self, &comparisons[i]);
    }
    copy.reports = reports;
    copy.comparisons = comparisons;
    write(out, &copy);
    kb_groups_free(&self.known);
    while (self.block_count) {
        free(self.blocks[--self.block_count]);
    }
    free(self.blocks);
    cJSON_Delete(self.trees);
}
