/* An inline case with lists or ranges is rewritten as a JSON problem, so that it has the spec's own sweeps.
 */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/words.h"
#include "spec/spec.h"

/* A list or a range as JSON, whose strings may have lost their quotes to a shell. */
static void write_sweep(FILE *out, const char *text) {
    static const char marks[] = "[]{},: \t";
    for (text += strspn(text, "\""); *text; text += strspn(text, "\"")) {
        const size_t length = strcspn(text, "[]{},: \t\"");
        char *word = kb_format("%.*s", (int)length, text), *escaped = kb_json_escaped(word);
        if (strchr(marks, *text)) {
            fputc(*text++, out);
        } else {
            fprintf(out, strcmp(word, "null") == 0 ? "%s" : "\"%s\"", escaped);
            text += length;
        }
        free(escaped);
        free(word);
    }
}

/* As strsep, but a sweep keeps its commas. */
static char *next_setting(char **text, bool *is_sweep) {
    char *setting = *text, *end = setting + strcspn(setting, ",=");
    const kb_span key = {setting + strspn(setting, " "), (int)strcspn(setting + strspn(setting, " "), " ,=")};
    const char *value = *end == '=' ? end + 1 + strspn(end + 1, " ") : "";
    *is_sweep = (*value == '[' || *value == '{') && !kb_span_is(key, "name") &&
                !memchr(key.start, '.', (size_t)key.length);
    for (int depth = 0; *end && (*end != ',' || depth > 0); end++) {
        depth += *is_sweep ? (*end == '[' || *end == '{') - (*end == ']' || *end == '}') : 0;
    }
    *text = *end ? end + 1 : NULL;
    *end = '\0';
    return setting;
}

static bool is_closed(const char *sweep, kb_error *error) {
    int depth = 0;
    for (; *sweep; sweep++) {
        depth += (*sweep == '[' || *sweep == '{') - (*sweep == ']' || *sweep == '}');
    }
    return depth == 0 || KB_FAIL(error, KB_EXIT_USAGE,
                                 "a bracket has no partner; put the case in quotes, or a shell splits it");
}

static bool add_setting(cJSON *problem, char *setting, bool is_sweep, kb_error *error) {
    char *value = setting, *key = kb_trimmed_copy(strsep(&value, "=")), *tensor = key;
    const char *name = strsep(&tensor, ".");
    const bool valid =
        !*key || ((value || KB_FAIL(error, KB_EXIT_USAGE, "expected KEY=VALUE, but got \"%.80s\"", key)) &&
                  kb_inline_unescape(value, error) && (!is_sweep || is_closed(value, error)));
    if (valid && value && is_sweep) {
        kb_text json;
        write_sweep(kb_text_open(&json), value);
        cJSON_AddRawToObject(problem, name, kb_text_close(&json));
        free(json.data);
    } else if (valid && value) {
        cJSON *files = tensor ? cJSON_GetObjectItem(problem, name) : problem;
        cJSON_AddStringToObject(files ? files : cJSON_AddObjectToObject(problem, name),
                                tensor ? tensor : name, value);
    }
    free(key);
    return valid;
}

bool kb_inline_sweep(const char *text, char **json, kb_error *error) {
    char *pieces = kb_copy(text), *rest = pieces;
    cJSON *problem = cJSON_CreateObject();
    cJSON_AddStringToObject(problem, "family", strsep(&rest, ":"));
    bool sweeps = false, valid = true;
    while (rest) {
        bool is_sweep = false;
        char *setting = next_setting(&rest, &is_sweep);
        valid = valid && add_setting(problem, setting, is_sweep, error);
        sweeps = sweeps || is_sweep;
    }
    *json = sweeps && valid ? kb_must(cJSON_PrintUnformatted(problem)) : NULL;
    cJSON_Delete(problem);
    free(pieces);
    if (sweeps && !valid) {
        kb_error_prefix(error, "%.200s", text);
    }
    return valid || !sweeps;
}
