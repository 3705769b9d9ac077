#include "analysis/join.h"
#include "analysis/machines.h"
#include "analysis/tally.h"
#include "base/files.h"
#include "cli/command.h"
#include "model/stored.h"
#include "run/output.h"

static bool has_machines(const kb_documents *documents, kb_error *error) {
    cJSON *machines = kb_machines_json(documents->reports, documents->report_count);
    const bool found = machines != NULL;
    cJSON_Delete(machines);
    return found ||
           KB_FAIL(error, KB_EXIT_USAGE, "--machines needs reports of two runs that timed a case in common");
}

/* The notes come last, where a long table doesn't hide them. */
static kb_exit render(const kb_stored *stored, const kb_joining *joining, kb_options *options,
                      kb_error *error) {
    kb_outputs *outputs = &options->plan.outputs;
    kb_documents documents = kb_stored_documents(stored);
    documents.repetitions = options->repetitions;
    documents.verbose = outputs->verbose;
    documents.only_machines = options->only_machines;
    kb_content content =
        (stored->report_count ? KB_REPORTS : 0) | (stored->comparison_count ? KB_COMPARISONS : 0);
    const bool done = (!options->only_machines || has_machines(&documents, error)) &&
                      kb_outputs_try(outputs, content, error) &&
                      kb_outputs_write_documents(outputs, &documents, error);
    for (size_t i = 0; i < joining->notes.count; i++) {
        kb_note("%s", joining->notes.items[i]);
    }
    if (joining->idle) {
        kb_note("%s", joining->idle);
    }
    if (!done || !options->exit_code) {
        return done ? KB_EXIT_OK : error->exit;
    }
    return kb_exit_worst(kb_documents_exit(&documents, error), joining->idle ? KB_EXIT_USAGE : KB_EXIT_OK);
}

static bool is_usable(const kb_options *options, kb_error *error) {
    if (options->repetitions && !kb_format_named(options->plan.outputs.format, KB_REPETITIONS, error)) {
        return false;
    }
    return options->plan.specs.count > 0 ||
           KB_FAIL(error, KB_EXIT_USAGE, "report needs a REPORT.json; see kbench report --help");
}

static kb_exit report(kb_options *options, kb_error *error) {
    const kb_strings *paths = &options->plan.specs;
    kb_stored stored = {0};
    bool loaded = is_usable(options, error);
    for (size_t i = 0; loaded && i < paths->count; i++) {
        kb_inputs_add(paths->items[i]);
        loaded = kb_stored_load(paths->items[i], &stored, error);
    }
    kb_joining joining = {
        .allowed = {[KB_ASPECT_MACHINE] = options->any_cpu, [KB_ASPECT_BUILD] = options->any_build}};
    if (loaded) {
        kb_join(&stored, &joining);
    }
    const kb_exit exit = loaded ? render(&stored, &joining, options, error) : error->exit;
    kb_joining_free(&joining);
    kb_stored_free(&stored);
    return exit;
}

const kb_command kb_command_report = {
    .name = "report",
    .summary = "render stored reports",
    .usage =
        "Usage: kbench report REPORT.json... [OPTION...]\n"
        "\n"
        "Renders stored reports and comparisons, joins the shards of a run, and sets reports of several "
        "machines side by side. \"-\" is standard input. Without --exit-code, the exit code says whether "
        "that worked, not whether the kernels in them passed.\n",
    .epilogue = "Examples:\n"
                "  kbench report gate.json --format md >> \"$GITHUB_STEP_SUMMARY\"\n"
                "  kbench report shard-*.json -o joined.json --exit-code\n"
                "  kbench report epyc.json graviton.json --machines\n"
                "  kbench report run.json -o run.html -o junit.xml\n",
    .run = report,
};
