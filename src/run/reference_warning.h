/* A plugin's reference is as new as its kernels, and may be the one that is wrong. */
#ifndef KB_RUN_REFERENCE_WARNING_H
#define KB_RUN_REFERENCE_WARNING_H

#include "model/result.h"

/* Notes each plugin's family of which every variant that ran has a mismatch. */
void kb_warn_of_references(const kb_report *report);

#endif
