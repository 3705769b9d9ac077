/* Rows whose operands are ready for the loops, and how those are given their whole blocks. */
#ifndef KB_BINARY_SHEET_H
#define KB_BINARY_SHEET_H

#include "plan.h"

typedef struct kb_binary_sheet {
    const char *in[2];
    char *out;
    int64_t rows, cols;
    int64_t steps[2], out_step; /* bytes between rows */
} kb_binary_sheet;

void kb_binary_run_sheet(const kb_binary_plan *plan, const kb_binary_sheet *s);

#endif
