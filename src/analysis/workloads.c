#include "analysis/workloads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"

/* Intervals leave out what lasts for a whole process, such as where its code and buffers lie, so a gain has
 * to clear the first. One that doesn't is a tie if it is within the second, give or take twice as much. */
static const double MARGIN = 1.02, MOST_FOR_A_TIE = 1.1;

static bool is_cold(const kb_result *result) {
    return strcmp(kb_json_string(result->params, "cache", ""), "cold") == 0;
}

/* A report without measured limits is judged by the size of the last cache. */
static bool comes_from_memory(const kb_report *report, kb_one_case one) {
    if (is_cold(one.results)) {
        return true;
    }
    double bytes = 0;
    for (const kb_result *result = one.results; result < one.results + one.count; result++) {
        if (result->limit.level && !result->device) {
            return strcmp(result->limit.level, "memory") == 0;
        }
        bytes = fmax(bytes, result->gbps * kb_time_of(result).middle);
    }
    const double cache =
        fmax(kb_json_number(report->machine, "l2_bytes", 0), kb_json_number(report->machine, "l3_bytes", 0));
    return cache > 0 && bytes > cache;
}

static double threads_of(const kb_result *result) {
    const bool all = cJSON_IsString(kb_json_get(result->params, "threads"));
    return all ? INFINITY : kb_json_number(result->params, "threads", 1);
}

/* After a longer family name, "f32" is left out to keep the survey's first column narrow. */
static const size_t LONGEST_SHORT_NAME = 9;

/* Signed or not, bytes use the same instructions. */
static char *title_of(const kb_result *result) {
    const char *type = kb_json_string(result->params, "dtype", kb_json_string(result->params, "wtype", ""));
    const char *family = result->family ? result->family : "";
    type = (*type == 's' || *type == 'u') && type[1] == '8' ? "int8" : type;
    const bool typed = *type && !(strlen(family) > LONGEST_SHORT_NAME && strcmp(type, "f32") == 0);
    return kb_format("%s%s%s", family, typed ? " " : "", typed ? type : "");
}

static char *name_of(const kb_result *result, bool from_memory) {
    const double threads = threads_of(result);
    char *title = title_of(result), *count = isinf(threads) ? kb_copy("all") : kb_format("%g", threads);
    char *name = kb_format(threads == 1 ? "%s%s%.0s" : "%s%s on %s threads", title,
                           from_memory ? " from memory" : "", count);
    free(count);
    free(title);
    return name;
}

char *kb_workload_name(const kb_result *result) {
    return name_of(result, is_cold(result));
}

static char *section_of(const kb_report *report, double threads, bool from_memory) {
    const char *data = from_memory ? "data from main memory" : "data in cache";
    if (isinf(threads)) {
        const double all = kb_json_number(report->machine, "all_threads", 0);
        return all > 0 ? kb_format("All threads (%g), %s", all, data) : kb_format("All threads, %s", data);
    }
    return threads == 1 ? kb_format("One thread, %s", data) : kb_format("%g threads, %s", threads, data);
}

static int by_section(const void *left, const void *right) {
    const kb_workload *a = left, *b = right;
    if (a->threads != b->threads) {
        return a->threads < b->threads ? -1 : 1;
    }
    if (a->from_memory != b->from_memory) {
        return a->from_memory - b->from_memory;
    }
    return (a->cases->results > b->cases->results) - (a->cases->results < b->cases->results);
}

kb_one_case kb_case_from(const kb_report *report, size_t first) {
    kb_one_case one = {&report->results[first], 0};
    while (first + one.count < report->result_count &&
           kb_results_share_case(one.results, &one.results[one.count])) {
        one.count++;
    }
    return one;
}

static bool was_tried(kb_one_case one) {
    bool tried = false;
    for (size_t i = 0; i < one.count; i++) {
        tried = tried || one.results[i].status != KB_STATUS_SKIP;
    }
    return tried;
}

static void add_case(kb_workloads *all, const kb_report *report, kb_one_case one) {
    const bool from_memory = comes_from_memory(report, one);
    char *name = name_of(one.results, from_memory);
    size_t place = 0;
    while (place < all->count && strcmp(all->items[place].name, name) != 0) {
        place++;
    }
    if (place == all->count) {
        const double threads = threads_of(one.results);
        KB_APPEND(all->items, all->count,
                  (kb_workload){section_of(report, threads, from_memory), title_of(one.results),
                                kb_copy(name), threads, from_memory, NULL, 0});
    }
    KB_APPEND(all->items[place].cases, all->items[place].case_count, one);
    free(name);
}

kb_workloads kb_workloads_of(const kb_report *report) {
    kb_workloads all = {0};
    for (size_t first = 0; first < report->result_count;) {
        const kb_one_case one = kb_case_from(report, first);
        if (was_tried(one)) {
            add_case(&all, report, one);
        }
        first += one.count;
    }
    if (all.items) {
        qsort(all.items, all.count, sizeof *all.items, by_section);
    }
    return all;
}

void kb_workloads_free(kb_workloads *workloads) {
    for (size_t i = 0; i < workloads->count; i++) {
        free(workloads->items[i].section);
        free(workloads->items[i].title);
        free(workloads->items[i].name);
        free(workloads->items[i].cases);
    }
    free(workloads->items);
}

const kb_result *kb_case_result(kb_one_case one, const char *variant) {
    for (size_t i = 0; i < one.count; i++) {
        if (strcmp(one.results[i].variant, variant) == 0) {
            return &one.results[i];
        }
    }
    return NULL;
}

bool kb_result_counts(const kb_result *result) {
    return result && result->status == KB_STATUS_PASS && kb_time_of(result).middle > 0;
}

/* The wider half of its interval, on a log scale. Too few samples make none. */
static double margin_of(const kb_result *result) {
    const kb_interval time = kb_time_of(result);
    const double margin = fmax(log(time.high / time.middle), log(time.middle / time.low));
    return result->time.sample_count >= KB_MIN_SAMPLES && !isnan(margin) ? margin : INFINITY;
}

void kb_gain_add(kb_gain *gain, const kb_result *one, const kb_result *other) {
    if (kb_result_counts(one) && kb_result_counts(other)) {
        gain->logarithms += log(kb_time_of(other).middle / kb_time_of(one).middle);
        gain->variance += pow(margin_of(one), 2) + pow(margin_of(other), 2);
        gain->count++;
    }
}

kb_interval kb_gain_interval(kb_gain gain) {
    const double count = gain.count ? (double)gain.count : NAN;
    const double mean = gain.logarithms / count, margin = sqrt(gain.variance) / count;
    return (kb_interval){exp(mean), exp(mean - margin), exp(mean + margin)};
}

kb_interval kb_gain_on(const kb_workload *workload, const char *variant, const char *other) {
    kb_gain gain = {0};
    for (size_t i = 0; i < workload->case_count; i++) {
        kb_gain_add(&gain, kb_case_result(workload->cases[i], variant),
                    kb_case_result(workload->cases[i], other));
    }
    return kb_gain_interval(gain);
}

kb_standing kb_standing_of(kb_interval gain) {
    return gain.low > MARGIN        ? KB_STANDING_GAIN
           : gain.high < 1 / MARGIN ? KB_STANDING_LOSS
           : fabs(log(gain.middle)) < log(MOST_FOR_A_TIE) &&
                   log(gain.high / gain.low) < 4 * log(MOST_FOR_A_TIE)
               ? KB_STANDING_TIE
               : KB_STANDING_UNSURE;
}

const char *kb_standing_name(kb_standing standing) {
    static const char *const names[] = {"gain", "loss", "tie", "unsure"};
    return names[standing];
}
