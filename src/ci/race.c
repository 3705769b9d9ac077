/* Runs `ab` on two commits, or only reads its inputs. Each time is a child, which may spoil the plan. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/accept.h"
#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "ci/child.h"
#include "ci/git.h"
#include "ci/project.h"

typedef struct job {
    kb_project *project;
    const kb_race *race;
    kb_content content;
    const kb_revision *built;
    int result;
} job;

static void set_side(const kb_project *project, int index, const kb_revision *revision) {
    kb_side *side = &project->plan->sides[index];
    *side = (kb_side){.folder = revision->folder, .commit = revision->about};
    for (size_t i = 0; i < project->targets.count; i++) {
        KB_APPEND(side->paths.items, side->paths.count,
                  kb_revision_path(revision, project->targets.items[i]));
    }
}

/* One that isn't there is no error: a workflow may name it before anyone has needed an entry. */
static void add_accept_file(const kb_project *project, const kb_revision *revision, kb_strings *files) {
    const char *name = project->options->accept ? project->options->accept : KB_USUAL_ACCEPT_FILE;
    char *path = *name == '/' && revision->is_checkout ? kb_copy(name) : kb_revision_path(revision, name);
    if (access(path, F_OK) == 0) {
        kb_strings_add(files, path);
    }
    free(path);
}

static kb_exit check(void *context, kb_error *error) {
    const job *self = context;
    kb_plan *plan = self->project->plan;
    const kb_revision checkout = {.is_checkout = true};
    if (self->built) {
        set_side(self->project, KB_NEW, self->built);
    }
    add_accept_file(self->project, &checkout, &plan->accepts);
    kb_inputs_add(KB_SAVED_OPTIONS);
    const bool sound = kb_accept_load_all("--accept", &plan->accepts, &(kb_accept_list){0}, error) &&
                       kb_outputs_try(&plan->outputs, self->content, error) &&
                       kb_plan_import_families(plan, error) && kb_plan_cases(plan, &(kb_cases){0}, error) &&
                       kb_outputs_try(&plan->outputs, self->content, error);
    return sound ? KB_EXIT_OK : error->exit;
}

static bool may_be_built(const kb_project *project, const char *message) {
    const bool brings_fields =
        project->plan->libraries.count || strcmp(basename(project->targets.items[0]), "kbench") == 0;
    return strstr(message, "unknown family") || strncmp(message, "--call", strlen("--call")) == 0 ||
           (brings_fields && strstr(message, "unknown"));
}

bool kb_project_check(kb_project *project, kb_content content, const kb_revision *built, kb_error *error) {
    kb_child child = {.task = check, .context = &(job){project, .content = content, .built = built}};
    const bool sound =
        kb_child_run(&child, error) == KB_EXIT_OK || (!built && may_be_built(project, error->message));
    if (sound) {
        *error = (kb_error){0};
    } else {
        fputs(child.errors, stderr);
    }
    kb_child_free(&child);
    return sound;
}

static bool add_ids(const kb_plan *plan, const char *spec, kb_strings *ids) {
    kb_cases cases = {0};
    const bool loaded = kb_spec_load(spec, &plan->scenario, &cases, &(kb_strings){0}, &(kb_error){0});
    for (size_t i = 0; i < cases.count; i++) {
        char *id = kb_case_id(&cases.items[i]);
        KB_APPEND(ids->items, ids->count, kb_id_shortened(id));
        free(id);
    }
    kb_cases_free(&cases);
    return loaded;
}

static void note_removed_cases(kb_plan *plan, const kb_revision *base, const char *spec, const char *since) {
    kb_strings before = {0}, after = {0}, removed = {0};
    const bool read = add_ids(plan, spec, &after) && chdir(base->folder) == 0 && add_ids(plan, spec, &before);
    for (size_t i = 0; i < before.count; i++) {
        if (!kb_strings_contain(&after, before.items[i])) {
            kb_strings_add(&removed, before.items[i]);
        }
    }
    char *list = kb_strings_join(&removed, " ");
    KB_APPEND(plan->notes.items, plan->notes.count,
              !read ? kb_format("can't tell which cases were removed, as %s's %s can't be read", since, spec)
              : removed.count ? kb_format("cases removed from %s since %s: %s", spec, since, list)
                              : NULL);
    plan->notes.count -= read && !removed.count;
    free(list);
    kb_strings_free(&removed);
    kb_strings_free(&after);
    kb_strings_free(&before);
}

static bool has_changed(const kb_revision *base, const char *path) {
    char *old_path = kb_revision_path(base, path);
    const bool changed = *path != '/' && access(old_path, F_OK) == 0 &&
                         !kb_git_did(KB_GIT(NULL, "diff", "--no-index", "--quiet", "--", old_path, path));
    free(old_path);
    return changed;
}

/* Deleting a case or loosening an option would get a slowdown past the gate, so reviewers should see it. */
static bool note_loopholes(kb_plan *plan, const kb_revision *base, const kb_revision *checkout,
                           kb_error *error) {
    const kb_shown name = kb_commit_name(base->about);
    const char *since = kb_json_string(base->about, "revision", name.text);
    char *top = realpath(".", NULL);
    bool at_top = top;
    for (size_t i = 0; i < plan->specs.count && at_top; i++) {
        if (has_changed(base, plan->specs.items[i])) {
            note_removed_cases(plan, base, plan->specs.items[i], since);
            at_top = chdir(top) == 0;
        }
    }
    free(top);
    if (strcmp(base->id, checkout->id) == 0 && !kb_json_flag(checkout->about, "dirty")) {
        kb_strings_add(&plan->notes, "both sides are the same commit");
    }
    if (has_changed(base, KB_SAVED_OPTIONS)) {
        KB_APPEND(plan->notes.items, plan->notes.count,
                  kb_format("the options in " KB_SAVED_OPTIONS " have changed since %s", since));
    }
    return at_top || KB_FAIL(error, KB_EXIT_MACHINE, "the working folder is gone");
}

static kb_exit run(void *context, kb_error *error) {
    const job *self = context;
    const kb_race *race = self->race;
    kb_plan *plan = self->project->plan;
    for (int side = 0; side < KB_SIDES; side++) {
        set_side(self->project, side, race->sides[side]);
    }
    add_accept_file(self->project, race->sides[KB_NEW], &plan->accepts);
    add_accept_file(self->project, race->sides[KB_OLD], &plan->spent);
    if (race->matches) {
        plan->matches = *race->matches;
        plan->variants = race->variants ? *race->variants : plan->variants;
        plan->shard = (kb_shard){0};
    }
    plan->command = "ab";
    plan->settings.time = race->seconds > 0 ? race->seconds : plan->settings.time;
    plan->outputs = race->shown ? plan->outputs : (kb_outputs){0};
    KB_APPEND(plan->outputs.paths.items, plan->outputs.paths.count, kb_descriptor_path(self->result));
    return kb_plan_load(plan, error) &&
                   (!race->shown || note_loopholes(plan, race->sides[KB_OLD], race->sides[KB_NEW], error))
               ? kb_run_ab(plan, error)
               : error->exit;
}

kb_exit kb_project_race(kb_project *project, kb_race *race, kb_error *error) {
    job self = {project, race, .result = kb_memory_file()};
    kb_child child = {.task = run, .context = &self, .shown = race->shown};
    const kb_exit exit = kb_child_run(&child, error);
    char *json = kb_memory_file_take(self.result);
    race->comparison = kb_json_parse(json, strlen(json), &(kb_error){0});
    free(json);
    race->log = child.errors;
    free(child.output);
    char *message = kb_paths_shortened(error->message);
    kb_error_set(error, exit, "%s", message);
    free(message);
    return exit;
}

void kb_race_free(kb_race *race) {
    cJSON_Delete(race->comparison);
    free(race->log);
}

bool kb_race_read(const kb_race *race, kb_stored *stored) {
    char *json = kb_json_line(race->comparison);
    const bool read = kb_stored_parse(json, strlen(json), stored, &(kb_error){0});
    free(json);
    return read;
}
