/* A worker's view of one tensor: its pages of the shared memory, between guard pages. */
#ifndef KB_WORKER_MAPPING_H
#define KB_WORKER_MAPPING_H

#include "base/error.h"
#include "tensor/layout.h"

typedef struct kb_mapping {
    kb_window window;
    char *reserved; /* guards included */
    size_t reserved_bytes;
    char *data; /* the first element */
    char *sets; /* the refresh sets, or NULL */
    int64_t next_set;
    bool writable;
} kb_mapping;

/* Mapping costs more than most checked calls, and the next variant usually wants the same window. So a closed
 * mapping may be left in `spare`, which starts zeroed, for the next opening to take. */
bool kb_mapping_open(kb_mapping *mapping, kb_mapping *spare, const kb_window *window, bool writable,
                     kb_error *error);
/* Maps its pages again, after the supervisor has replaced them, so that no call has to fault them in. */
bool kb_mapping_renew(const kb_mapping *mapping, kb_error *error);
/* Copies the next refresh set into the tensor, if it has any. */
void kb_mapping_refresh(kb_mapping *mapping);
void kb_mapping_close(kb_mapping *mapping, kb_mapping *spare);

#endif
