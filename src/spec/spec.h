/* A SPEC argument, expanded to cases. */
#ifndef KB_SPEC_SPEC_H
#define KB_SPEC_SPEC_H

#include "base/text.h"
#include "spec/case.h"

/* Appends the cases of a JSON file, "-" (standard input), a shipped config's name or an inline case.
 * The headers of `inputs` and `expect` files are checked here, so that nothing runs on a bad spec.
 * Remarks that aren't errors, such as combinations dropped from a sweep, are added to `notes`. */
bool kb_spec_load(const char *argument, kb_cases *cases, kb_strings *notes, kb_error *error);

/* The same for a shipped config, whatever files there are. */
bool kb_spec_load_shipped(const char *name, kb_cases *cases, kb_strings *notes, kb_error *error);

#endif
