/* Every call into a family goes through here, which supplies what the family leaves out and holds it to the
 * rules. After a fault, each returns zero or false. */
#ifndef KB_FAMILY_CALLS_H
#define KB_FAMILY_CALLS_H

#include "base/text.h"
#include "family/process.h"

enum {
    KB_MAX_DRAWN_CASES = 1000000
};

typedef struct kb_named_file {
    char *tensor, *path;
} kb_named_file;

kb_value kb_field_derive(const kb_field *field, const kb_value *values);
/* Sets *whole to what a case's input files imply for the field, or to -1 if they imply nothing. False if a
 * file that it asks about is unreadable or lacks the axis. */
bool kb_field_infer(const kb_field *field, const kb_value *values, const kb_named_file *files, int count,
                    int64_t *whole, kb_error *error);

bool kb_family_validate(const kb_family *family, const kb_value *values, char *why, size_t why_size);
/* Returns the number of tensors, with every stride worked out. */
int kb_family_describe(const kb_family *family, const kb_value *values, kb_tensor *tensors);
kb_work kb_family_work(const kb_family *family, const kb_value *values);
/* Inline cases: at most one more than KB_MAX_DRAWN_CASES. */
kb_strings kb_family_draw_cases(const kb_family *family, kb_level level, uint64_t seed);

/* These three take the site's family, values and tensors. */
bool kb_family_fill(const kb_site *site, void *const *dense, kb_fill kind, int round, uint64_t seed,
                    bool *is_standard);
bool kb_family_accepts(const kb_site *site, const void *const *dense, char *why, size_t why_size);
void kb_family_solve(const kb_site *site, const kb_reference_job *job);

/* Inputs for an operation of which only the tensors are known; docs/families.md lists the rounds. Fills those
 * of the job's arrays that aren't NULL. False if there is no such round. */
bool kb_fill_standard(const kb_tensor *tensors, int count, const kb_fill_job *job);

/* Ends the OpenMP threads that families have started, here and in the family process. */
void kb_families_rest(void);

size_t kb_family_problem_size(const kb_family *family);
/* For a worker. `tensors` and `data` have KB_MAX_TENSORS items. */
void kb_family_bind(const kb_family *family, const kb_value *values, const kb_tensor *tensors,
                    void *const *data, int threads, void *problem);
/* Calls what only workers need, so that a crash there is put down to the family and not to a variant. */
void kb_family_rehearse(const kb_family *family, const kb_value *values, const kb_tensor *tensors,
                        int threads);

#endif
