#include "ci/git.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/groups.h"
#include "base/json.h"
#include "base/units.h"
#include "base/words.h"
#include "ci/child.h"

char *kb_git(const char *const *words, kb_error *error) {
    kb_child git = {.words = words};
    kb_error cause;
    char *output = NULL;
    if (kb_child_run(&git, &cause) == KB_EXIT_OK) {
        const size_t length = strlen(git.output);
        output = kb_format("%.*s", (int)length - (length && git.output[length - 1] == '\n'), git.output);
    } else if (error && *cause.message) {
        *error = cause;
    } else if (error) {
        const kb_span said = kb_trim(git.errors);
        kb_error_set(error, KB_EXIT_USAGE, "git: %.*s", said.length, said.start);
    }
    kb_child_free(&git);
    return output;
}

bool kb_git_lines(char *output, kb_strings *lines) {
    kb_strings_split(lines, output ? output : "", "\n");
    return kb_git_did(output);
}

bool kb_git_did(char *output) {
    const bool did = output;
    free(output);
    return did;
}

bool kb_git_enter(kb_error *error) {
    char *top = KB_GIT(error, "rev-parse", "--show-toplevel");
    if (!top) {
        kb_error_prefix(error, "run it inside a git checkout");
        return false;
    }
    /* A hook has these, and they would point the commands for a worktree at the user's own files. */
    kb_strings names = {0};
    kb_strings_split(&names, "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_PREFIX", " ");
    for (size_t i = 0; i < names.count; i++) {
        unsetenv(names.items[i]);
    }
    kb_strings_free(&names);
    const bool entered = chdir(top) == 0 || KB_FAIL(error, KB_EXIT_USAGE, "can't enter %s", top);
    free(top);
    return entered;
}

static bool is_whole(void) {
    char *shallow = KB_GIT(NULL, "rev-parse", "--is-shallow-repository");
    const bool whole = shallow && strcmp(shallow, "false") == 0;
    free(shallow);
    return whole;
}

char *kb_git_from_top(const char *text) {
    char *top = realpath(".", NULL);
    const size_t length = top ? strlen(top) : 0;
    kb_text rewritten;
    FILE *out = kb_text_open(&rewritten);
    for (const char *at = text; *at;) {
        /* After a space, a quote, or an option such as -I or -isystem. */
        const char *word = at;
        while (word > text && isalpha((unsigned char)word[-1])) {
            word--;
        }
        const bool starts =
            word == at ? at == text || strchr(" \"'=,:", at[-1]) : word > text && word[-1] == '-';
        const bool is_top =
            length > 1 && starts && strncmp(at, top, length) == 0 && strchr("/ \"'", at[length]);
        fputc(is_top ? '.' : *at, out);
        at += is_top ? length : 1;
    }
    free(top);
    return kb_text_close(&rewritten);
}

char *kb_git_commit(const char *revision, kb_error *error) {
    /* In two steps, since ":/text" would take a suffix as more of its text. */
    char *object = KB_GIT(NULL, "rev-parse", "--verify", "--quiet", "--end-of-options", revision);
    char *peeled = object && *object != '^' ? kb_format("%s^{commit}", object) : NULL;
    char *commit = peeled ? KB_GIT(NULL, "rev-parse", "--verify", "--quiet", peeled) : NULL;
    free(peeled);
    free(object);
    if (!commit && error && kb_still_wanted(error)) {
        kb_error_set(error, KB_EXIT_USAGE, "there is no revision \"%s\" here%s", revision,
                     is_whole() ? "" : "; a shallow clone must fetch it first");
    }
    return commit;
}

cJSON *kb_git_describe(const char *commit) {
    cJSON *about = cJSON_CreateObject();
    kb_strings lines = {0}, tags = {0};
    kb_git_lines(KB_GIT(NULL, "rev-list", "-1", "--encoding=UTF-8", "--format=%ct%n%s", commit, "--"),
                 &lines);
    kb_git_lines(KB_GIT(NULL, "tag", "--no-column", "--points-at", commit), &tags);
    kb_json_add_text(about, "commit", commit);
    kb_json_add_text(about, "date",
                     lines.count > 1 ? kb_show_date(strtoll(lines.items[1], NULL, 10)).text : NULL);
    kb_json_add_text(about, "subject", lines.count > 2 ? lines.items[2] : "");
    kb_json_add_strings(about, "tags", &tags);
    kb_strings_free(&tags);
    kb_strings_free(&lines);
    return about;
}

kb_strings kb_git_line_to(const char *commit) {
    kb_strings line = {0};
    if (is_whole()) {
        kb_git_lines(KB_GIT(NULL, "rev-list", "--first-parent", "--reverse", commit, "--"), &line);
    }
    return line;
}

kb_strings kb_git_path(const char *first, const char *last) {
    char *range = kb_format("%s..%s", first, last);
    kb_strings lines = {0}, ids = {0};
    kb_git_lines(KB_GIT(NULL, "rev-list", "--ancestry-path", "--topo-order", "--parents", range, "--"),
                 &lines);
    kb_groups parents = {0};
    for (size_t i = 0; i < lines.count; i++) {
        char *rest = lines.items[i];
        const char *id = strsep(&rest, " ");
        while (rest) {
            kb_groups_add(&parents, KB_KEY(id), strsep(&rest, " "));
        }
    }
    kb_strings_add(&ids, last);
    for (const kb_group *at = kb_groups_find(&parents, KB_KEY(last)); at;) {
        const void *const *parent = at->members;
        while (strcmp(*parent, first) != 0 && !kb_groups_find(&parents, KB_KEY(*parent))) {
            parent++;
        }
        kb_strings_add(&ids, *parent);
        at = kb_groups_find(&parents, KB_KEY(*parent));
    }
    for (size_t i = 0; i < ids.count / 2; i++) {
        char *later = ids.items[i];
        ids.items[i] = ids.items[ids.count - 1 - i];
        ids.items[ids.count - 1 - i] = later;
    }
    kb_groups_free(&parents);
    kb_strings_free(&lines);
    free(range);
    return ids;
}
