/* The supervisor runs no code of a plugin. Plugins' families are loaded by a child, the family process, and
 * each call goes there with copies of its arguments. If a family crashes, exits, hangs or breaks a rule, no
 * verdict of its can be trusted: none is called again, and the run ends as if interrupted, with what was
 * finished. */
#ifndef KB_FAMILY_PROCESS_H
#define KB_FAMILY_PROCESS_H

#include "base/error.h"
#include "kbench/family.h"

/* One call into a family, as messages name it. */
typedef struct kb_site {
    const kb_family *family; /* NULL while a library is being loaded */
    const char *function;    /* "reference"; or then the library */
    const kb_value *values;  /* KB_MAX_FIELDS of them, or NULL */
    const kb_field *field;   /* where only the values before this field are known; or NULL */
    /* For a function that is given arrays: */
    const char *inputs; /* "special" */
    const kb_tensor *tensors;
    int tensor_count;
    double seconds; /* allowed, where that is more than any call is */
} kb_site;

/* Its copy ends at a guard page, so that an overrun is caught where it happens. */
typedef struct kb_array {
    void *data; /* If it is NULL and `returned`, the callee may allocate it, and the caller then frees it. */
    size_t size;
    bool returned;
} kb_array;

enum {
    KB_MAX_CALL_ARRAYS = 4 * KB_MAX_TENSORS,
    KB_MAX_CALL_BYTES = 2560,
};

/* `run` may read only the site's family, values and field, `data`, `arrays`, and what is shared. */
typedef struct kb_family_call {
    kb_site site;
    void (*run)(const struct kb_family_call *call);
    void *data; /* arguments and results, so it is copied both ways */
    size_t size;
    kb_array *arrays;
    int array_count;
} kb_family_call;

/* It forks, so it comes before any thread. Starting it again does nothing. */
bool kb_family_process_start(kb_error *error);

/* Runs the call here for a built-in family or in a worker, and otherwise in the family process, which serves
 * only one thread. After a fault there, `data` stays as it was. */
void kb_call_family(const kb_family_call *call);

/* In the family process, these copy to where the supervisor can read too, for good. Elsewhere they return
 * their argument, as they do for NULL. */
const void *kb_shared(const void *bytes, size_t size);
const char *kb_shared_text(const char *text);

/* Ends the run for what the site's function did: "gives a negative bound". Only the first fault is kept. */
void kb_blame_family(const kb_site *site, const char *format, ...) KB_PRINTF(2);
/* That fault, or NULL. */
const kb_error *kb_family_fault(void);

#endif
