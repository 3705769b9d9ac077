/* The edge sweep: cases generated from a family's field table, for kernels whose tiles are unknown. */
#ifndef KB_CHECK_EDGE_CASES_H
#define KB_CHECK_EDGE_CASES_H

#include "spec/case.h"

/* Ends with NULL. */
extern const char *const kb_level_names[KB_LEVEL_COUNT + 1];

/* Appends the cases, small ones first. */
bool kb_sweep(const kb_family *family, kb_level level, uint64_t seed, kb_cases *cases, kb_error *error);

#endif
