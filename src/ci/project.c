/* What is raced, and its builds. The races themselves are in race.c. */
#include "ci/project.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "ci/child.h"
#include "ci/git.h"
#include "spec/syntax.h"

#define HANDED_OVER "KBENCH_HANDED_OVER"

enum {
    LOG_LINES = 40
};

/* From the top, without "./"; or NULL if it leads outside. Links are not followed: each commit has its own.
 */
static char *inside_path(const char *path) {
    char *relative = kb_git_from_top(path);
    kb_strings parts = {0};
    kb_strings_split(&parts, relative, "/");
    char *inside = *relative == '/' || kb_strings_contain(&parts, "..") ? NULL : kb_strings_join(&parts, "/");
    kb_strings_free(&parts);
    free(relative);
    while (inside && strncmp(inside, "./", 2) == 0) {
        memmove(inside, inside + 2, strlen(inside + 1));
    }
    return inside;
}

/* The repository's own source files among --lib are raced, and any other only lends its families. */
static void take_sources(kb_project *self) {
    kb_strings *libraries = &self->plan->libraries, lenders = {0};
    for (size_t i = 0; i < libraries->count; i++) {
        char *label = NULL, *path = NULL;
        kb_library_resolve(NULL, libraries->items[i], &label, &path, &(kb_error){0});
        char *inside = path && kb_language_of(path) ? inside_path(path) : NULL;
        kb_strings_add_once(inside ? &self->targets : &lenders, inside ? inside : libraries->items[i]);
        free(inside);
        free(path);
        free(label);
    }
    kb_strings_free(libraries);
    *libraries = lenders;
}

static bool has_makefile(void) {
    return access("GNUmakefile", F_OK) == 0 || access("makefile", F_OK) == 0 || access("Makefile", F_OK) == 0;
}

static bool choose_targets(kb_project *self, kb_error *error) {
    const kb_ci_options *options = self->options;
    if (!options->target) {
        take_sources(self);
    }
    if (self->targets.count == 0) {
        char *target = inside_path(options->target ? options->target : "build/kbench");
        if (!target) {
            return KB_FAIL(error, KB_EXIT_USAGE,
                           "--target %s is outside the repository, so every commit would have the same one",
                           options->target);
        }
        KB_APPEND(self->targets.items, self->targets.count, target);
    }
    const kb_language language = kb_language_of(self->targets.items[0]);
    self->build = options->build ? options->build : language && language != KB_OBJECT ? NULL : "make";
    return options->build || !self->build || has_makefile() ||
           KB_FAIL(error, KB_EXIT_USAGE,
                   "there is no Makefile; name a source file with --lib, or give --build COMMAND and "
                   "--target PATH");
}

/* Each race reads the cases again, which a pipe doesn't allow. Another judge inherits the copy. */
static bool keep_pipe(const kb_project *self, char **spec, kb_error *error) {
    const bool is_stdin = strcmp(*spec, "-") == 0;
    struct stat file;
    if (!is_stdin && (stat(*spec, &file) != 0 || S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))) {
        return true;
    }
    FILE *from = is_stdin ? stdin : fopen(*spec, "rbe");
    char *bytes = NULL;
    size_t size = 0;
    const int copy = kb_memory_file();
    const bool kept =
        (from || KB_FAIL(error, KB_EXIT_USAGE, "%s: can't be read: %s", *spec, strerror(errno))) &&
        kb_source_read(from, &bytes, &size, error) &&
        ((write(copy, bytes, size) == (ssize_t)size && fcntl(copy, F_SETFD, 0) == 0) ||
         KB_FAIL(error, KB_EXIT_MACHINE, "can't copy %s: %s", *spec, strerror(errno)));
    free(bytes);
    if (from && !is_stdin) {
        fclose(from);
    }
    char *path = kb_descriptor_path(copy);
    for (char **word = self->options->argv; *word; word++) {
        *word = strcmp(*word, *spec) == 0 ? path : *word;
    }
    free(*spec);
    *spec = path;
    return kept;
}

bool kb_project_open(kb_project *project, kb_plan *plan, const kb_ci_options *options, kb_error *error) {
    *project = (kb_project){.plan = plan, .options = options, .inherited = getenv(HANDED_OVER) != NULL};
    unsetenv(HANDED_OVER);
    if (plan->specs.count == 0 && access("configs/ci.json", F_OK) == 0) {
        kb_strings_add(&plan->specs, "configs/ci.json");
    }
    kb_strings *cflags = &plan->sources.cflags;
    for (size_t i = 0; i < cflags->count; i++) {
        char *relative = kb_git_from_top(cflags->items[i]);
        free(cflags->items[i]);
        cflags->items[i] = relative;
    }
    bool open = choose_targets(project, error);
    for (size_t i = 0; i < plan->specs.count && open; i++) {
        open = keep_pipe(project, &plan->specs.items[i], error);
    }
    kb_signals_catch();
    return open;
}

void kb_project_close(kb_project *project) {
    if (project->scratch) {
        kb_paths_set_copies(NULL);
        kb_folder_remove(project->scratch);
    }
    for (size_t i = 0; i < project->revision_count; i++) {
        kb_revision *revision = project->revisions[i];
        kb_child git = {
            .words = (const char *const[]){"git", "worktree", "remove", "-f", "-f", revision->folder, NULL},
            .stopping = KB_STOP_NEVER};
        if (revision->folder) {
            kb_child_run(&git, &(kb_error){0});
        }
        kb_child_free(&git);
        cJSON_Delete(revision->about);
        free(revision->id);
        free(revision->folder);
        free(revision->failure);
        free(revision->log);
        free(revision);
    }
    free(project->revisions);
    free(project->scratch);
    kb_strings_free(&project->targets);
}

bool kb_project_hand_over(kb_project *project, const char *judge, kb_error *error) {
    struct stat theirs, ours;
    if (!judge || project->inherited ||
        (stat(judge, &theirs) == 0 && stat("/proc/self/exe", &ours) == 0 && theirs.st_dev == ours.st_dev &&
         theirs.st_ino == ours.st_ino)) {
        return true;
    }
    kb_strings words = {0};
    kb_strings_add(&words, judge);
    for (char **word = project->options->argv; *word; word++) {
        kb_strings_add(&words, *word);
    }
    KB_APPEND(words.items, words.count, NULL);
    setenv(HANDED_OVER, "1", true);
    execvp(judge, words.items);
    kb_error_set(error, KB_EXIT_USAGE, "can't run %s: %s; name the judge with --kbench", judge,
                 strerror(errno));
    kb_strings_free(&words);
    return false;
}

static kb_revision *add_revision(kb_project *self, const char *id) {
    kb_revision *revision = kb_alloc(1, sizeof *revision);
    *revision = (kb_revision){.id = kb_copy(id), .about = kb_git_describe(id)};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    KB_APPEND(self->revisions, self->revision_count, revision);
    return revision;
}

kb_revision *kb_project_commit(kb_project *project, const char *id) {
    for (size_t i = 0; i < project->revision_count; i++) {
        if (!project->revisions[i]->is_checkout && strcmp(project->revisions[i]->id, id) == 0) {
            return project->revisions[i];
        }
    }
    return add_revision(project, id);
}

kb_revision *kb_project_find(kb_project *project, const char *name, kb_error *error) {
    char *id = kb_git_commit(name, error);
    kb_revision *revision = id ? kb_project_commit(project, id) : NULL;
    free(id);
    if (revision && !kb_json_get(revision->about, "revision")) {
        kb_json_add_text(revision->about, "revision", name);
    }
    return revision;
}

kb_revision *kb_project_checkout(kb_project *project, kb_error *error) {
    char *id = kb_git_commit("HEAD", error);
    char *changes = id ? KB_GIT(error, "--no-optional-locks", "status", "--porcelain", "-uno") : NULL;
    kb_revision *checkout = changes ? add_revision(project, id) : NULL;
    if (checkout) {
        checkout->is_checkout = true;
        checkout->tried = project->inherited;
        cJSON_AddBoolToObject(checkout->about, "dirty", *changes != '\0');
    }
    free(changes);
    free(id);
    return checkout;
}

char *kb_revision_path(const kb_revision *revision, const char *path) {
    return kb_format("%s/%s", revision->folder ? revision->folder : ".", path);
}

static bool make_scratch(kb_project *self, kb_error *error) {
    const char *parent = getenv("TMPDIR");
    char *name = kb_format("%s/kbench-XXXXXX", parent && *parent ? parent : "/tmp");
    char *real = mkdtemp(name) ? realpath(name, NULL) : NULL;
    if (real) {
        self->scratch = kb_format("%s/", real);
        kb_paths_set_copies(self->scratch);
    } else {
        kb_error_set(error, KB_EXIT_MACHINE, "can't make a folder such as %s: %s", name, strerror(errno));
    }
    free(real);
    free(name);
    return self->scratch;
}

/* The user's hooks are for the user's own checkouts. */
static bool add_worktree(kb_project *self, kb_revision *revision, kb_error *error) {
    if (!self->scratch && !make_scratch(self, error)) {
        return false;
    }
    revision->folder = kb_format("%s%.16s", self->scratch, revision->id);
    char *modules = kb_revision_path(revision, ".gitmodules");
    const bool added =
        kb_git_did(KB_GIT(error, "-c", "core.hooksPath=/dev/null", "worktree", "add", "--quiet", "--detach",
                          revision->folder, revision->id)) &&
        (access(modules, F_OK) != 0 || kb_git_did(KB_GIT(error, "-C", revision->folder, "submodule",
                                                         "--quiet", "update", "--init", "--recursive")));
    free(modules);
    return added;
}

static bool run_build(const kb_project *self, kb_revision *revision, kb_error *error) {
    kb_note("building %s%s", revision->is_checkout ? "the checkout, " : "",
            kb_commit_name(revision->about).text);
    kb_child build = {.words = (const char *const[]){"sh", "-c", "--", self->build, NULL},
                      .folder = revision->folder,
                      .stopping = KB_STOP_GROUP,
                      .merged = true};
    const bool built = kb_child_run(&build, error) == KB_EXIT_OK;
    revision->log = built || kb_interrupted() ? NULL : kb_copy(build.output);
    kb_child_free(&build);
    return built || (!*error->message && KB_FAIL(error, KB_EXIT_USAGE, "\"%s\" failed", self->build));
}

static bool has_targets(const kb_project *self, const kb_revision *revision, kb_error *error) {
    bool found = true;
    for (size_t i = 0; i < self->targets.count && found; i++) {
        const char *target = self->targets.items[i];
        char *path = kb_revision_path(revision, target);
        found =
            access(path, F_OK) == 0 ||
            (self->build ? KB_FAIL(error, KB_EXIT_USAGE, "\"%s\" made no %s; --target names what it builds",
                                   self->build, target)
                         : KB_FAIL(error, KB_EXIT_USAGE, "there is no %s%s", target,
                                   revision->is_checkout ? "; paths start from the top of the repository"
                                                         : " in that commit"));
        free(path);
    }
    return found;
}

bool kb_revision_build(kb_project *project, kb_revision *revision, kb_error *error) {
    kb_error cause = {.exit = KB_EXIT_USAGE};
    if (!revision->tried && !((revision->is_checkout || add_worktree(project, revision, &cause)) &&
                              (!project->build || run_build(project, revision, &cause)) &&
                              has_targets(project, revision, &cause))) {
        revision->failure = kb_copy(cause.message);
    }
    revision->tried = true;
    return kb_still_wanted(error) &&
           (!revision->failure ||
            KB_FAIL(error, cause.exit == KB_EXIT_MACHINE ? cause.exit : KB_EXIT_USAGE, "%s: %s",
                    revision->is_checkout ? "the checkout" : kb_commit_name(revision->about).text,
                    revision->failure));
}

bool kb_revision_require(kb_project *project, kb_revision *revision, kb_error *error) {
    const bool built = kb_revision_build(project, revision, error);
    if (revision->log) {
        char *tail = kb_printable_lines(kb_last_lines(revision->log, LOG_LINES));
        fputs(tail, stderr);
        free(tail);
    }
    return built;
}
