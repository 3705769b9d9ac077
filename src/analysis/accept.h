/* --accept files: changes that are intended. They are shown, and pass. */
#ifndef KB_ANALYSIS_ACCEPT_H
#define KB_ANALYSIS_ACCEPT_H

#include "model/comparison.h"

typedef struct kb_accept_entry {
    char *case_glob, *variant_glob;
    double max_ratio; /* or NAN */
    bool missing;
    bool of_prepare; /* it covers changes of `prepare`, and no others */
    char *reason;
} kb_accept_entry;

typedef struct kb_accept_list {
    kb_accept_entry *items;
    size_t count;
} kb_accept_list;

/* Appends a file's entries. Call it before measuring, and free the list even if it fails. Errors start with
 * `option`. */
bool kb_accept_load(const char *option, const char *path, kb_accept_list *list, kb_error *error);
bool kb_accept_load_all(const char *option, const kb_strings *paths, kb_accept_list *list, kb_error *error);
bool kb_accept_parse(const char *bytes, size_t size, kb_accept_list *list, kb_error *error);
/* The entries, as a file would hold them. */
cJSON *kb_accept_json(const kb_accept_list *list);
void kb_accept_free(kb_accept_list *list);
/* Drops one equal entry from `list` for each entry of `spent`. */
void kb_accept_subtract(kb_accept_list *list, const kb_accept_list *spent);

/* Marks the changes that an entry allows, and adds a note for each entry that allowed none, unless other
 * shards may have use for it. */
void kb_accept_apply(const kb_accept_list *list, kb_comparison *comparison);

/* The entry that would let a change pass, as one line of JSON; NULL if it passes, or none could. Allocated.
 */
char *kb_accept_suggestion(const kb_change *change, const kb_comparison *comparison);
/* Adds the lines of a file that would allow every change that needs it and can be allowed, if any. */
void kb_accept_suggestions(const kb_comparison *comparison, kb_strings *lines);

#endif
