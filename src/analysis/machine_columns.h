/* Sorts reports into the machines that are set side by side, and names those. */
#ifndef KB_ANALYSIS_MACHINE_COLUMNS_H
#define KB_ANALYSIS_MACHINE_COLUMNS_H

#include "base/groups.h"
#include "model/result.h"

typedef struct kb_machine_column {
    char *name;              /* no other column has it */
    const kb_report *report; /* the first of its reports */
    kb_group reports;
    kb_groups cases; /* the results of all of them, by case id */
    bool complete;
} kb_machine_column;

typedef struct kb_machine_columns {
    kb_machine_column *items;
    size_t count;
    kb_group untimed; /* the reports that are in no column */
} kb_machine_columns;

/* Borrows from the reports. */
kb_machine_columns kb_machine_columns_of(const kb_report *reports, size_t report_count);
/* Adds a sentence for each thing that makes setting them side by side less than fair. */
void kb_machine_columns_caveats(const kb_machine_columns *columns, kb_strings *notes);
void kb_machine_columns_free(kb_machine_columns *columns);

#endif
