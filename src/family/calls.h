/* Every call into a family goes through here, which supplies what the family leaves out, guards the call,
 * and lays structs out as the family's own header had them. After a fault, each returns zero or false. */
#ifndef KB_FAMILY_CALLS_H
#define KB_FAMILY_CALLS_H

#include "family/guard.h"

kb_value kb_field_derive(const kb_field *field, const kb_value *values);
int64_t kb_field_infer(const kb_field *field, const kb_value *values, kb_input_files *files);

bool kb_family_validate(const kb_family *family, const kb_value *values, char *why, size_t why_size);
/* Returns the number of tensors, with every stride worked out. */
int kb_family_describe(const kb_family *family, const kb_value *values, kb_tensor *tensors);
kb_work kb_family_work(const kb_family *family, const kb_value *values);
void kb_family_draw_cases(const kb_family *family, kb_level level, kb_random *random, kb_case_sink *sink);

/* These three take the site's family and values. */
bool kb_family_fill(const kb_site *site, const kb_fill_job *job);
bool kb_family_accepts(const kb_site *site, const void *const *dense, char *why, size_t why_size);
void kb_family_solve(const kb_site *site, const kb_reference_job *job);

size_t kb_family_problem_size(const kb_family *family);
/* `tensors` and `data` have KB_MAX_TENSORS items. */
void kb_family_bind(const kb_family *family, const kb_value *values, const kb_tensor *tensors,
                    void *const *data, int threads, void *problem);
/* Calls what only workers need, so that a crash there is put down to the family and not to a variant. */
void kb_family_rehearse(const kb_family *family, const kb_value *values, const kb_tensor *tensors,
                        int threads);

/* A copy of an array whose items have another size, with room for `room` of them. Bytes that are added are 0.
 * The caller frees it. */
void *kb_resized(const void *items, size_t count, size_t size, size_t new_size, size_t room);

#endif
