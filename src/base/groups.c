#include "base/groups.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* The tree holds groups, each of which starts with its key. */
static int compare_keys(const void *left, const void *right) {
    const kb_key *a = left, *b = right;
    int order = 0;
    for (size_t i = 0; i < KB_COUNT(a->parts) && order == 0; i++) {
        order = strcmp(a->parts[i] ? a->parts[i] : "", b->parts[i] ? b->parts[i] : "");
    }
    return order;
}

static kb_group *find(const kb_groups *groups, kb_key key) {
    kb_group *const *node = tfind(&key, &groups->tree, compare_keys);
    return node ? *node : NULL;
}

const kb_group *kb_groups_find(const kb_groups *groups, kb_key key) {
    return find(groups, key);
}

void kb_groups_add(kb_groups *groups, kb_key key, const void *member) {
    kb_group *group = find(groups, key);
    if (!group) {
        group = kb_alloc(1, sizeof *group);
        group->key = key;
        kb_must(tsearch(group, &groups->tree, compare_keys));
        groups->items = kb_grow(groups->items, groups->count, sizeof(kb_group *));
        groups->items[groups->count++] = group;
    }
    KB_APPEND(group->members, group->count, member);
}

static void free_group(void *group) {
    free(((kb_group *)group)->members);
    free(group);
}

void kb_groups_free(kb_groups *groups) {
    tdestroy(groups->tree, free_group);
    free(groups->items);
    *groups = (kb_groups){0};
}
