/* Asking git. No shell comes between, and a user's revision is never taken for an option. */
#ifndef KB_CI_GIT_H
#define KB_CI_GIT_H

#include <cjson/cJSON.h>

#include "base/text.h"

/* Its output without the last newline, allocated; or NULL, with its complaint. `error` may be NULL. */
char *kb_git(const char *const *words, kb_error *error);
#define KB_GIT(error, ...) kb_git((const char *const[]){"git", __VA_ARGS__, NULL}, error)
/* Appends the lines of an output, and frees it. False for NULL. */
bool kb_git_lines(char *output, kb_strings *lines);
/* Whether there was one. Frees it. */
bool kb_git_did(char *output);

/* Makes the top of the checkout the working folder. */
bool kb_git_enter(kb_error *error);
/* With each absolute path into the checkout as "./x", which means the same in every worktree. Allocated. */
char *kb_git_from_top(const char *text);
/* The commit's id, allocated; or NULL. */
char *kb_git_commit(const char *revision, kb_error *error);
/* As in model/comparison.h. */
cJSON *kb_git_describe(const char *commit);
/* The commits that lead to one by first parents, oldest first. None if a shallow clone hides some. */
kb_strings kb_git_line_to(const char *commit);
/* From an ancestor to a commit, both included: by first parents, where those lead there. */
kb_strings kb_git_path(const char *first, const char *last);

#endif
