/* What `history` prints: the lines that moved, with their steps and creep, and last the drift check's
 * outcome. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "format/text.h"

enum {
    SPARK_COLUMNS = 32,
    MOST_LINES = 12,
    MOST_STEPS = 5,
    FEW_LINES = 4, /* which are shown even if they stay level */
};

static double point_part(const cJSON *point, int index) {
    return cJSON_GetNumberValue(cJSON_GetArrayItem(point, index));
}

/* The range is at least that of a step, so that noise looks as small as it is. Allocated. */
static char *spark_of(const cJSON *points, double step_percent) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const int count = cJSON_GetArraySize(points), columns = count < SPARK_COLUMNS ? count : SPARK_COLUMNS;
    double levels[SPARK_COLUMNS] = {0}, low = 0, high = 0;
    int index = 0;
    const cJSON *point = NULL;
    cJSON_ArrayForEach (point, points) {
        const double level = levels[index++ * columns / count] = log(point_part(point, 1));
        low = fmin(low, level);
        high = fmax(high, level);
    }
    const double range = fmax(high - low, 2 * log1p(step_percent / 100));
    kb_text spark;
    FILE *out = kb_text_open(&spark);
    for (int i = 0; i < columns; i++) {
        fputs(bars[(int)fmin(fmax(8 * (levels[i] - low) / range, 0), 7)], out);
    }
    return kb_text_close(&spark);
}

static double drift_of(const cJSON *series) {
    return kb_json_ratio(kb_json_get(series, "drift")).middle;
}

static bool is(const cJSON *series, kb_verdict verdict) {
    return strcmp(kb_json_string(series, "verdict", ""), kb_verdict_name(verdict)) == 0;
}

static bool has_moved(const cJSON *series, double step_percent) {
    return kb_json_get(series, "steps")->child || kb_json_get(series, "creep") ||
           is(series, KB_VERDICT_SLOWER) || fabs(log(drift_of(series))) > log1p(step_percent / 100);
}

static int by_drift(const void *left, const void *right) {
    const double a = drift_of(*(const cJSON *const *)left), b = drift_of(*(const cJSON *const *)right);
    return (a < b) - (a > b);
}

static void write_steps(kb_page *page, const cJSON *steps, const cJSON *commits) {
    const int earlier = cJSON_GetArraySize(steps) - MOST_STEPS;
    if (earlier > 0) {
        kb_page_detail(page, "%d earlier step%s, which --format json lists", earlier, kb_plural(earlier));
    }
    for (const cJSON *step = cJSON_GetArrayItem(steps, earlier > 0 ? earlier : 0); step; step = step->next) {
        char *title = kb_commit_title(cJSON_GetArrayItem(commits, (int)kb_json_whole(step, "at", 0)));
        kb_page_detail(page, "%sstep %s at %s", kb_json_flag(step, "accepted") ? "accepted " : "",
                       kb_show_ratio(kb_json_ratio(step)).text, title);
        free(title);
    }
}

static void write_series(kb_page *page, const cJSON *series, const cJSON *history) {
    const double step_percent = kb_json_number(history, "step_percent", 0);
    char *title = kb_case_title(kb_json_string(series, "name", NULL), kb_json_string(series, "case", ""));
    char *spark = spark_of(kb_json_get(series, "points"), step_percent);
    kb_page_item(page, is(series, KB_VERDICT_SLOWER) ? KB_TONE_BAD : KB_TONE_STRONG, "%s on %s",
                 kb_json_string(series, "variant", ""), title);
    kb_page_detail(page, "%s  %s%s", spark, kb_show_ratio(kb_json_ratio(kb_json_get(series, "drift"))).text,
                   is(series, KB_VERDICT_SLOWER) ? ", too much" : "");
    write_steps(page, kb_json_get(series, "steps"), kb_json_get(history, "commits"));
    if (kb_json_get(series, "creep")) {
        kb_page_detail(page, "creep %s, in changes too small for a %g%% gate",
                       kb_show_ratio(kb_json_ratio(kb_json_get(series, "creep"))).text, step_percent);
    }
    free(spark);
    free(title);
}

static void write_lines(kb_page *page, const cJSON *history) {
    const cJSON *all = kb_json_get(history, "series"), *series = NULL;
    const double step_percent = kb_json_number(history, "step_percent", 0);
    const size_t total = (size_t)cJSON_GetArraySize(all);
    const cJSON **shown = kb_alloc(total, sizeof(cJSON *));
    size_t count = 0;
    cJSON_ArrayForEach (series, all) {
        shown[count] = series;
        count += total <= FEW_LINES || has_moved(series, step_percent);
    }
    qsort(shown, count, sizeof(cJSON *), by_drift);
    if (count) {
        kb_page_heading(page, "Change in time since the first of those, with 95%% intervals");
    }
    for (size_t i = 0; i < count && i < MOST_LINES; i++) {
        write_series(page, shown[i], history);
    }
    free(shown);
    kb_page_gap(page);
    if (count > MOST_LINES) {
        kb_page_line(page, KB_TONE_PLAIN, "%zu more moved, which -o FILE.html shows.", count - MOST_LINES);
    }
    if (total > count) {
        kb_page_line(page, KB_TONE_PLAIN, "%zu of %zu ended within %g%% of the start, with no step.",
                     total - count, total, step_percent);
    }
}

void kb_page_history(kb_page *page, const cJSON *history) {
    const cJSON *commits = kb_json_get(history, "commits"), *notes = kb_json_get(history, "notes"),
                *note = NULL;
    const int count = cJSON_GetArraySize(commits), cpus = cJSON_GetArraySize(kb_json_get(history, "cpus"));
    const double runs = kb_json_number(history, "runs", 0);
    kb_page_line(page, KB_TONE_PLAIN, "%d commit%s, from %.0f recorded run%s on %d kind%s of CPU", count,
                 kb_plural(count), runs, kb_plural(runs), cpus, kb_plural(cpus));
    kb_page_commit(page, "from", commits->child);
    kb_page_commit(page, "to  ", cJSON_GetArrayItem(commits, count - 1));
    write_lines(page, history);
    cJSON_ArrayForEach (note, notes) {
        kb_page_line(page, KB_TONE_WARN, "Note: %s", note->valuestring);
    }
    const char *outcome = kb_json_string(history, "outcome", NULL);
    if (outcome) {
        kb_page_line(page, strcmp(outcome, "Passed") == 0 ? KB_TONE_GOOD : KB_TONE_BAD, "%s: %s", outcome,
                     kb_json_string(history, "detail", ""));
    }
}
