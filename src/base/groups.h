/* Sorts items into groups by a key of up to three strings, in the order that keys first appear. */
#ifndef KB_BASE_GROUPS_H
#define KB_BASE_GROUPS_H

#include <stddef.h>

/* The strings are borrowed, and NULL equals "". */
typedef struct kb_key {
    const char *parts[3];
} kb_key;

#define KB_KEY(...) ((kb_key){{__VA_ARGS__}})

typedef struct kb_group {
    kb_key key;
    const void **members;
    size_t count;
} kb_group;

typedef struct kb_groups {
    kb_group **items;
    size_t count;
    void *tree;
} kb_groups;

void kb_groups_add(kb_groups *groups, kb_key key, const void *member);
/* NULL if there is none. */
const kb_group *kb_groups_find(const kb_groups *groups, kb_key key);
void kb_groups_free(kb_groups *groups);

#endif
