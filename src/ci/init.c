/* `kbench gate --init`: the saved options, and a workflow from github.yml or gitlab.yml. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/words.h"
#include "ci/git.h"
#include "ci/project.h"
#include "compile/compile.h"
#include "embedded.h"
#include "format/page.h"

/* In the order of `services`. */
extern const kb_embedded_file kb_workflows[];

enum {
    GITHUB,
    GITLAB
};

static const char *const services[] = {"github", "gitlab", NULL};

bool kb_is_saved_option(const char *name) {
    return !kb_word_is_like(name, "init ci from output format spent");
}

static bool choose_service(const kb_ci_options *options, int *service, kb_error *error) {
    char *remote = KB_GIT(NULL, "remote", "get-url", "origin");
    const bool on_github = remote && strcasestr(remote, "github"),
               on_gitlab = remote && strcasestr(remote, "gitlab");
    free(remote);
    *service = options->service ? kb_word_index(options->service, services)
               : on_gitlab || (!on_github && access(".gitlab-ci.yml", F_OK) == 0) ? GITLAB
                                                                                  : GITHUB;
    return *service >= 0 || kb_fail_unknown_word(error, "--ci", options->service, services);
}

/* Both services expand what follows a dollar sign, and a password would be committed. */
static bool check_url(const char *url, kb_error *error) {
    const char *host = url && strstr(url, "://") ? strstr(url, "://") + strlen("://") : "";
    const size_t user = strcspn(host, "@/");
    return !url || !(strchr(url, '$') || (host[user] == '@' && strncmp(url, "ssh:", strlen("ssh:")) != 0)) ||
           KB_FAIL(error, KB_EXIT_USAGE,
                   "--from: the URL can't hold a $ or a login; set KBENCH_URL in CI instead");
}

static bool can_be_saved(const kb_plan *plan, const cJSON *given, kb_error *error) {
    for (const cJSON *option = given->child; option; option = option->next) {
        if (!kb_is_saved_option(option->string) && !kb_word_is_like(option->string, "init ci from")) {
            return KB_FAIL(error, KB_EXIT_USAGE, "--%s is for one run, so --init doesn't save it",
                           option->string);
        }
    }
    for (size_t i = 0; i < plan->specs.count; i++) {
        if (kb_word_is_like(plan->specs.items[i], "- /dev/* /proc/*")) {
            return KB_FAIL(error, KB_EXIT_USAGE, "--init can't save a pipe; put the cases in a file");
        }
    }
    return true;
}

static void put_value(kb_json_writer *json, const char *name, const char *text) {
    char *relative = kb_git_from_top(text);
    kb_put_text(json, name, relative);
    free(relative);
}

static void put_values(kb_json_writer *json, const char *name, const kb_strings *values) {
    if (values->count > 1) {
        kb_put_open(json, name, '[');
    }
    for (size_t i = 0; i < values->count; i++) {
        put_value(json, values->count > 1 ? NULL : name, values->items[i]);
    }
    if (values->count > 1) {
        kb_put_close(json, ']');
    }
}

/* `given` has what was saved before too. */
static char *options_text(const kb_plan *plan, const kb_ci_options *options, const cJSON *given) {
    kb_text text;
    kb_json_writer json = {.out = kb_text_open(&text), .line_depth = 1};
    kb_put_open(&json, NULL, '{');
    kb_put_text(&json, "base", options->revision ? options->revision : options->trunk);
    put_values(&json, "spec", &plan->specs);
    for (const cJSON *option = given->child; option; option = option->next) {
        if (kb_is_saved_option(option->string) && strcmp(option->string, "spec") != 0) {
            kb_strings values = {0};
            kb_json_read_strings(given, option->string, &values);
            values.count ? put_values(&json, option->string, &values)
                         : kb_put_flag(&json, option->string, true);
            kb_strings_free(&values);
        }
    }
    kb_put_close(&json, '}');
    fputc('\n', json.out);
    return kb_text_close(&text);
}

/* The template's %URL% and %COMMIT% become strings in JSON's form, which is YAML too. */
static char *workflow_text(int service, const char *url) {
    cJSON *build = kb_build_json();
    const char *commit = kb_json_string(build, "commit", "");
    const int digits = (int)strspn(commit, "0123456789abcdef");
    char *pin = digits >= 7 ? kb_format("%.*s", digits, commit) : kb_copy("HEAD");
    char *from = kb_json_escaped(url ? url : service == GITHUB ? "${{ vars.KBENCH_URL }}" : "$KBENCH_URL");
    char *template = kb_copy((const char *)kb_workflows[service].bytes);
    kb_text text;
    FILE *out = kb_text_open(&text);
    for (char *rest = template; rest;) {
        const char *before = strsep(&rest, "%"), *slot = strsep(&rest, "%");
        fprintf(out, slot ? "%s\"%s\"" : "%s", before, slot && strcmp(slot, "URL") == 0 ? from : pin);
    }
    free(template);
    free(from);
    free(pin);
    cJSON_Delete(build);
    return kb_text_close(&text);
}

/* Frees `text`. */
static bool write_file(kb_page *page, const char *path, char *text, kb_error *error) {
    char *folder = kb_format("./%.*s", (int)(basename(path) - path), path);
    kb_folder_make(folder, 0777);
    free(folder);
    const bool written = kb_destination_write(path, text, strlen(text), error);
    free(text);
    if (written) {
        kb_page_line(page, KB_TONE_PLAIN, "Wrote %s", path);
    }
    return written;
}

/* A workflow may have been edited, and so is never replaced. */
static bool write_workflow(kb_page *page, int service, const char *url, kb_error *error) {
    char *pipeline = kb_file_read(".gitlab-ci.yml", &(size_t){0});
    const bool included = service == GITLAB && pipeline && !strstr(pipeline, "kbench gate");
    const char *path = service == GITHUB ? ".github/workflows/kbench.yml"
                       : included        ? ".gitlab/kbench.yml"
                                         : ".gitlab-ci.yml";
    free(pipeline);
    if (access(path, F_OK) == 0) {
        kb_page_line(page, KB_TONE_PLAIN, "Kept %s; delete it to get a new one", path);
        return true;
    }
    if (!write_file(page, path, workflow_text(service, url), error)) {
        return false;
    }
    if (included) {
        kb_page_line(page, KB_TONE_WARN, "Add it to .gitlab-ci.yml, with \"include: [%s]\".", path);
    }
    if (!url) {
        kb_page_line(page, KB_TONE_WARN,
                     "Set the CI variable KBENCH_URL to where kbench can be cloned from, or put that in the "
                     "workflow.");
    }
    return true;
}

bool kb_gate_init(kb_plan *plan, const kb_ci_options *options, const cJSON *given, kb_error *error) {
    int service = GITHUB;
    if (!can_be_saved(plan, given, error) || !choose_service(options, &service, error) ||
        !check_url(options->from, error)) {
        return false;
    }
    char *text = options_text(plan, options, given);
    kb_project project;
    kb_revision checkout = {.is_checkout = true};
    const bool sound = kb_project_open(&project, plan, options, error) &&
                       (!options->revision || kb_project_find(&project, options->revision, error)) &&
                       (project.build || kb_revision_build(&project, &checkout, error)) &&
                       kb_project_check(&project, KB_COMPARISONS, project.build ? NULL : &checkout, error);
    kb_project_close(&project);
    free(checkout.failure);
    if (!sound) {
        free(text);
        return false;
    }
    kb_page page = kb_page_start(stdout, false);
    const bool written = write_file(&page, KB_SAVED_OPTIONS, text, error) &&
                         write_workflow(&page, service, options->from, error);
    if (written) {
        kb_page_line(
            &page, KB_TONE_PLAIN,
            "Commit both. From now on, \"kbench gate\" and \"kbench bisect GOOD..BAD\" need no options.");
    }
    return written;
}
