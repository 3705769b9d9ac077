/* What `explain` prints: a few figures, the hottest loop, and last what holds the kernel back. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"
#include "format/text.h"

enum {
    MOST_FUNCTIONS = 3,
    MOST_LINES = 4,
    MOST_INSTRUCTIONS = 24,
    MOST_CAUSES = 3,
    CODE_COLUMNS = 58,
    LINE_COLUMNS = 71,
    LABEL_COLUMNS = 12,
};

static const double LEAST_SHARE = 0.02;

static double number(const cJSON *object, const char *key) {
    return kb_json_number(object, key, NAN);
}

static const char *text(const cJSON *object, const char *key) {
    return kb_json_string(object, key, "");
}

/* As printable text, with dots for its end if it is too long. Frees `whole`. */
static char *cut(char *whole, int columns) {
    for (char *tab = whole; (tab = strchr(tab, '\t'));) {
        *tab = ' ';
    }
    char *safe = kb_printable(whole);
    free(whole);
    if (kb_text_width(safe) > columns) {
        int end = columns - 3;
        while ((safe[end] & 0xc0) == 0x80) {
            end--;
        }
        memcpy(safe + end, "...", sizeof "...");
    }
    return safe;
}

static kb_shown show_count(double count) {
    return count >= 1e9   ? kb_show_number(count / 1e9, " G")
           : count >= 1e6 ? kb_show_number(count / 1e6, " M")
           : count >= 1e4 ? kb_show_number(count / 1e3, " k")
                          : kb_show_number(count, "");
}

static void write_figures(kb_page *page, const cJSON *result) {
    const cJSON *limit = kb_json_get(result, "limit");
    const bool memory = strcmp(text(result, "bound_by"), "memory") == 0;
    const char *rate = memory ? "gbps" : "gflops", *unit = memory ? " GB/s" : " GFLOP/s";
    const double ns = number(result, "ns"), cycles = number(result, "cycles");
    char *clock = isnan(cycles) ? kb_copy("")
                  : kb_json_get(kb_json_get(result, "counters"), "cycles")
                      ? kb_format(", %s cycles a call", show_count(cycles).text)
                      : kb_format(", about %s cycles a call at %.1f GHz", show_count(cycles).text,
                                  number(result, "gigahertz"));
    kb_page_item(page, KB_TONE_PLAIN, "Time      %s ± %s%s", kb_show_time(ns).text,
                 kb_show_share(number(result, "high_ns") / ns - 1).text, clock);
    free(clock);
    if (limit) {
        kb_page_item(page, KB_TONE_PLAIN, "Roof      %s: %s of %s, set by %s%s",
                     kb_show_share(number(result, "of_limit")).text,
                     kb_show_number(number(result, rate), "").text,
                     kb_show_number(number(limit, rate), unit).text,
                     memory ? "the bandwidth of " : "arithmetic", memory ? text(limit, "level") : "");
    }
    const cJSON *values = kb_json_get(result, "values"), *remark = NULL;
    cJSON_ArrayForEach (remark, values) {
        kb_page_line(page, KB_TONE_PLAIN, "  %-9s %s", remark == values->child ? "Values" : "",
                     remark->valuestring);
    }
}

static void write_counters(kb_page *page, const cJSON *result) {
    static const char *const misses[][2] = {
        {"l1d_misses", "L1"}, {"cache_misses", "last-level"}, {"branch_misses", "branch"}};
    const cJSON *counters = kb_json_get(result, "counters");
    if (!kb_json_get(counters, "cycles") || !kb_json_get(counters, "instructions")) {
        kb_page_item(page, KB_TONE_PLAIN, "Counters  %s",
                     kb_json_flag(result, "counters_refused")
                         ? "not allowed; see sysctl kernel.perf_event_paranoid"
                         : "none on this machine");
        return;
    }
    kb_page_item(page, KB_TONE_PLAIN, "Counters  %s instructions a call, %.2f a cycle",
                 show_count(number(counters, "instructions")).text,
                 number(counters, "instructions") / number(counters, "cycles"));
    for (size_t i = 0; i < KB_COUNT(misses); i++) {
        if (kb_json_get(counters, misses[i][0])) {
            kb_page_item(page, KB_TONE_PLAIN, "          %s %s misses a call",
                         show_count(number(counters, misses[i][0])).text, misses[i][1]);
        }
    }
}

static char *place_name(const cJSON *place) {
    const char *function = text(place, "function"), *file = kb_json_string(place, "file", "generated code");
    return *function ? kb_format("%s in %s", function, file) : kb_copy(file);
}

static void write_functions(kb_page *page, const cJSON *result) {
    const cJSON *functions = kb_json_get(result, "functions");
    for (int i = 0; i < MOST_FUNCTIONS; i++) {
        const cJSON *function = cJSON_GetArrayItem(functions, i);
        if (number(function, "share") >= LEAST_SHARE) {
            char *name = cut(place_name(function), LINE_COLUMNS - LABEL_COLUMNS);
            kb_page_item(page, KB_TONE_PLAIN, "%-9s %.0f%% %s", i ? "" : "Samples",
                         100 * number(function, "share"), name);
            free(name);
        }
    }
}

/* Where the part of a long loop starts that has most samples, and above all shows a spill. */
static const cJSON *first_shown(const cJSON *code) {
    const cJSON *best = code->child;
    double most = 0;
    int left = cJSON_GetArraySize(code);
    for (const cJSON *first = code->child; left-- >= MOST_INSTRUCTIONS; first = first->next) {
        double share = 0;
        bool spills = false;
        const cJSON *item = first;
        for (int i = 0; i < MOST_INSTRUCTIONS; i++, item = item->next) {
            share += number(item, "share");
            spills = spills || kb_json_get(item, "stack");
        }
        best = share + spills > most ? first : best;
        most = fmax(most, share + spills);
    }
    return best;
}

static void write_code(kb_page *page, const cJSON *code) {
    const cJSON *item = first_shown(code);
    const int count = cJSON_GetArraySize(code);
    kb_page_gap(page);
    for (int i = 0; item && i < MOST_INSTRUCTIONS; i++, item = item->next) {
        const char *whole = text(item, "text"), *stack = text(item, "stack");
        /* A branch's target is plain from the addresses. */
        const int length =
            (int)(strstr(whole, "+0x") ? strcspn(whole, "<") - !!strchr(whole, '<') : strlen(whole));
        char *shown = cut(kb_format("%.*s", length, whole), CODE_COLUMNS), share[8] = "";
        if (number(item, "share") >= LEAST_SHARE / 2) {
            snprintf(share, sizeof share, "%.0f%%", 100 * number(item, "share"));
        }
        kb_page_item(page, *stack ? KB_TONE_WARN : KB_TONE_PLAIN, "%4s %6" PRIx64 "  %-*s%s", share,
                     (uint64_t)number(item, "address") & 0xffffff, *stack ? CODE_COLUMNS + 1 : 0, shown,
                     stack);
        free(shown);
    }
    if (count > MOST_INSTRUCTIONS) {
        kb_page_item(page, KB_TONE_FAINT, "%13sand %d more, which --format json lists", "",
                     count - MOST_INSTRUCTIONS);
    }
}

static void write_loop(kb_page *page, const cJSON *loop) {
    const double spills = number(loop, "spills"), reloads = number(loop, "reloads"),
                 bits = number(loop, "vector_bits");
    char *name = cut(*text(loop, "function") ? kb_copy(text(loop, "function")) : place_name(loop), 44);
    char *width = bits > 0 ? kb_format("%.0f-bit vectors", bits)
                  : bits == 0
                      ? kb_copy("scalar")
                      : kb_copy(strcmp(text(loop, "vectors"), "tiles") == 0 ? "tiles" : "scalable vectors");
    char *stack = spills + reloads > 0 ? kb_format("%.0f spill%s and %.0f reload%s", spills,
                                                   kb_plural(spills), reloads, kb_plural(reloads))
                                       : kb_copy("no spills");
    kb_page_heading(page, "Hottest loop: %s of the time, in %s", kb_show_share(number(loop, "share")).text,
                    name);
    kb_page_item(page, KB_TONE_PLAIN, "%.0f instructions%s, %s, %s", number(loop, "instructions"),
                 kb_json_flag(loop, "holds_loops") ? " of its own" : "", width, stack);
    free(stack);
    free(width);
    free(name);
    const cJSON *lines = kb_json_get(loop, "lines");
    for (int i = 0; i < MOST_LINES; i++) {
        const cJSON *line = cJSON_GetArrayItem(lines, i);
        if (line && (i == 0 || number(line, "share") >= LEAST_SHARE)) {
            char *shown = cut(
                kb_format("%s%s%s", text(line, "line"), *text(line, "text") ? "  " : "", text(line, "text")),
                LINE_COLUMNS);
            kb_page_item(page, KB_TONE_PLAIN, "%3.0f%%  %s", 100 * number(line, "share"), shown);
            free(shown);
        }
    }
    if (!lines->child) {
        kb_page_item(page, KB_TONE_FAINT, "No source lines: it was built without -g, or generated as it ran");
    }
    write_code(page, kb_json_get(loop, "code"));
}

static void write_causes(kb_page *page, const cJSON *causes) {
    kb_page_gap(page);
    kb_page_line(page, KB_TONE_STRONG, "Held back by %s", text(causes->child, "text"));
    for (int i = 1; i < MOST_CAUSES && i < cJSON_GetArraySize(causes); i++) {
        kb_page_line(page, KB_TONE_PLAIN, "Next in line: %s", text(cJSON_GetArrayItem(causes, i), "text"));
    }
}

/* Continued with backslashes between its words, so that it can still be pasted. */
static void write_command(kb_page *page, const char *command) {
    const char *line = command, *space = NULL;
    bool quoted = false;
    for (const char *at = command; *at; at++) {
        quoted ^= *at == '\'' && (quoted || at == command || at[-1] != '\\');
        space = *at == ' ' && !quoted && (at[1] == '-' || !space) ? at : space;
        if (space && at - line > LINE_COLUMNS) {
            kb_page_detail(page, "%.*s \\", (int)(space - line), line);
            line = space + 1;
            space = NULL;
        }
    }
    kb_page_detail(page, "%s", line);
}

void kb_page_outcome(kb_page *page, const char *name, const cJSON *result) {
    const cJSON *failure = kb_json_get(result, "failure"), *warnings = kb_json_get(result, "warnings");
    if (failure) {
        const char *message = text(failure, "message");
        kb_page_line(page, KB_TONE_BAD, "%s fails the %s check on %s: %.*s", name, text(failure, "check"),
                     kb_json_string(failure, "shrunk", text(result, "case")), (int)strcspn(message, ";\n"),
                     message);
        write_command(page, text(failure, "repro"));
    } else if (kb_json_get(result, "reason")) {
        kb_page_line(page, KB_TONE_WARN, "%s didn't run on %s: %s", name, text(result, "case"),
                     text(result, "reason"));
    }
    const cJSON *warning = NULL;
    cJSON_ArrayForEach (warning, warnings) {
        kb_page_line(page, KB_TONE_WARN, "Warning for %s: %s", name, warning->valuestring);
    }
}

void kb_page_explanation(kb_page *page, const cJSON *explanation) {
    const cJSON *results = kb_json_get(explanation, "results"), *result = NULL;
    kb_page_noise(page, "Noise", kb_json_get(explanation, "machine"));
    cJSON_ArrayForEach (result, results) {
        const cJSON *causes = kb_json_get(result, "causes");
        kb_page_gap(page);
        if (causes) {
            kb_page_line(page, KB_TONE_STRONG, "%s on %s", text(result, "variant"), text(result, "case"));
            write_figures(page, result);
        }
        if (kb_json_get(result, "samples")) {
            write_counters(page, result);
            write_functions(page, result);
        }
        kb_page_outcome(page, text(result, "variant"), result);
        if (kb_json_get(result, "loop")) {
            write_loop(page, kb_json_get(result, "loop"));
        }
        if (causes) {
            write_causes(page, causes);
        }
    }
}
