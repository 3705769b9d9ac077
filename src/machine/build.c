/* What this binary was built from. The Makefile defines KB_VERSION, KB_COMMIT and KB_BUILT_ISAS for this file
 * alone, so that a new commit recompiles nothing else. */
#include "base/json.h"
#include "base/memory.h"
#include "machine/host.h"

#define QUOTE(token) #token
#define DOTTED(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

#ifdef __clang__
#define COMPILER "clang " DOTTED(__clang_major__, __clang_minor__, __clang_patchlevel__)
#else
#define COMPILER "gcc " DOTTED(__GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__)
#endif

const char *kb_version(void) {
    return KB_VERSION " (commit " KB_COMMIT ", " COMPILER ")";
}

cJSON *kb_build_json(void) {
    cJSON *json = kb_must(cJSON_CreateObject());
    kb_json_add_text(json, "version", KB_VERSION);
    kb_json_add_text(json, "commit", KB_COMMIT);
    kb_json_add_text(json, "compiler", COMPILER);
    return json;
}

bool kb_build_has_isa(const char *name) {
    kb_strings built = {0};
    kb_strings_split(&built, KB_BUILT_ISAS, " ");
    const bool has = kb_strings_contain(&built, name);
    kb_strings_free(&built);
    return has;
}
