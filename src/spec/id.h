/* A case's id holds its paths as they were given. Reports are posted, so they show it shortened, which
 * depends on the working folder and home. Cases are therefore paired by a key, made from the whole id. */
#ifndef KB_SPEC_ID_H
#define KB_SPEC_ID_H

#include <stdbool.h>

typedef struct kb_id_key {
    char text[17];
} kb_id_key;

kb_id_key kb_id_key_of(const char *id);
/* Whether `key` was made from a longer id. An empty key was made from none. */
bool kb_id_is_shortened(const char *id, const kb_id_key *key);
/* Allocated. It names the same case, from the working folder. */
char *kb_id_shortened(const char *id);

#endif
