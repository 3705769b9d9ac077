/* The user's private folder of what kbench has compiled. An entry is a folder that is named by a hash,
 * appears whole or not at all, and never changes, so any number of runs may share the cache. */
#ifndef KB_COMPILE_CACHE_H
#define KB_COMPILE_CACHE_H

#include <stdint.h>

#include "base/error.h"
#include "embedded.h"

/* Zeroed, it is closed. No entry that a run has used is deleted while that run has the cache open. */
typedef struct kb_cache {
    char *folder;
    int lock;
} kb_cache;

/* Deletes what is old, too. Opening it again does nothing. */
bool kb_cache_open(kb_cache *cache, kb_error *error);
void kb_cache_close(kb_cache *cache);

/* Every path here is allocated. This one is that of a file in an entry, or NULL if it is not there. */
char *kb_cache_find(const kb_cache *cache, uint64_t key, const char *name);
/* An empty folder to make an entry in, or NULL. */
char *kb_cache_draft(const kb_cache *cache, kb_error *error);
/* Makes the draft an entry, or deletes it if another run came first. Then as kb_cache_find. */
char *kb_cache_commit(const kb_cache *cache, const char *draft, uint64_t key, const char *name,
                      kb_error *error);

/* The folder of an entry that holds these files, or NULL. Their names may have folders. */
char *kb_cache_store(const kb_cache *cache, const kb_embedded_file *files, kb_error *error);

#endif
