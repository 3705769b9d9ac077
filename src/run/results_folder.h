/* Where `run` keeps its reports when no -o names a place. */
#ifndef KB_RUN_RESULTS_FOLDER_H
#define KB_RUN_RESULTS_FOLDER_H

#include "base/error.h"

/* Makes the first of these that takes a file, and returns its path, allocated: results, kbench/results in the
 * user's state folder, a new temporary folder. It says so if that isn't the first. NULL if none does. */
char *kb_results_folder(kb_error *error);

#endif
