/* What a summary's figures come to, and what there is to say of a machine, in words. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"
#include "machine/isa.h"

/* The ISAs that widen every kernel are many, and only the last steps among them are a choice today. */
enum {
    WIDTHS_TOLD = 2,
    FEWEST_FOR_TYPICAL = 3,
};

static const char *text(const cJSON *object, const char *key) {
    return kb_json_string(object, key, "");
}

/* What an ISA gains on a row, over the fastest below it; or NULL. */
static const cJSON *net_gain(const cJSON *row, const char *isa) {
    const cJSON *step = NULL;
    cJSON_ArrayForEach (step, kb_json_get(row, "steps")) {
        if (strcmp(text(step, "isa"), isa) == 0) {
            return kb_json_get(step, "net");
        }
    }
    return NULL;
}

/* The rows that have a gain of that ISA's, by what it is over. */
static kb_groups rows_of(const cJSON *summary, const char *isa, bool from_memory) {
    kb_groups rows = {0};
    const cJSON *row = NULL;
    cJSON_ArrayForEach (row, kb_json_get(summary, "rows")) {
        if (net_gain(row, isa) && kb_json_flag(row, "from_memory") == from_memory) {
            kb_groups_add(&rows, KB_KEY(text(net_gain(row, isa), "over")), row);
        }
    }
    return rows;
}

/* The row with the largest sure gain, or NULL. */
static const cJSON *best_row(const kb_group *rows, const char *isa) {
    const cJSON *best = NULL;
    for (size_t i = 0; i < rows->count; i++) {
        const cJSON *gain = net_gain(rows->members[i], isa);
        if (strcmp(text(gain, "standing"), "gain") == 0 &&
            (!best || kb_json_ratio(gain).middle > kb_json_ratio(net_gain(best, isa)).middle)) {
            best = rows->members[i];
        }
    }
    return best;
}

static void write_typical(FILE *out, const kb_group *rows, const char *isa) {
    double *ratios = kb_alloc(rows->count, sizeof *ratios);
    for (size_t i = 0; i < rows->count; i++) {
        ratios[i] = kb_json_ratio(net_gain(rows->members[i], isa)).middle;
    }
    fprintf(out, ", and typically %s", kb_show_times(kb_median_interval(ratios, rows->count).middle).text);
    free(ratios);
}

static void write_no_gain(FILE *out, const kb_group *rows, const char *isa) {
    size_t losses = 0;
    for (size_t i = 0; i < rows->count; i++) {
        losses += strcmp(text(net_gain(rows->members[i], isa), "standing"), "loss") == 0;
    }
    fprintf(out, "%s %s", losses == rows->count ? "slower than" : "no clear gain over", rows->key.parts[0]);
    if (rows->count == 1) {
        fprintf(out, " on %s", text(rows->members[0], "name"));
    }
}

/* What most of the rows are over. A gain over plain C tells little of a machine, so any other comes first. */
static const kb_group *usual_rows(const kb_groups *rows) {
    const kb_group *usual = NULL;
    for (size_t i = 0; i < rows->count; i++) {
        const bool plain = strcmp(rows->items[i]->key.parts[0], "scalar") == 0;
        const bool better = !usual || strcmp(usual->key.parts[0], "scalar") == 0 ||
                            (!plain && rows->items[i]->count > usual->count);
        usual = better ? rows->items[i] : usual;
    }
    return usual;
}

/* Allocated, or NULL. */
static char *describe_gains(const cJSON *summary, const char *isa) {
    kb_groups rows = rows_of(summary, isa, false);
    const kb_group *usual = usual_rows(&rows);
    kb_text sentence;
    FILE *out = kb_text_open(&sentence);
    for (size_t i = 0; i < rows.count; i++) {
        const char *over = rows.items[i]->key.parts[0];
        const cJSON *best = best_row(rows.items[i], isa);
        if (best && (kb_isa_is_extension(isa) || rows.items[i] == usual)) {
            fprintf(out, "%s%s over %s on %s", ftell(out) ? "; " : "",
                    kb_show_times(kb_json_ratio(net_gain(best, isa)).middle).text, over, text(best, "name"));
            if (rows.items[i]->count >= FEWEST_FOR_TYPICAL) {
                write_typical(out, rows.items[i], isa);
            }
        }
    }
    if (usual && ftell(out) == 0) {
        write_no_gain(out, usual, isa);
    }
    char *gains = kb_text_close(&sentence), *whole = *gains ? kb_format("%s: %s.", isa, gains) : NULL;
    free(gains);
    kb_groups_free(&rows);
    return whole;
}

/* Of the widest ISA and all above it, but for their gains over plain C. */
static char *describe_memory(const cJSON *summary, const cJSON *widest) {
    double most = 0;
    bool timed = false;
    for (const cJSON *isa = widest; isa; isa = isa->next) {
        kb_groups rows = rows_of(summary, isa->valuestring, true);
        for (size_t i = 0; i < rows.count; i++) {
            const cJSON *best = best_row(rows.items[i], isa->valuestring);
            const bool counts = strcmp(rows.items[i]->key.parts[0], "scalar") != 0;
            most = best && counts ? fmax(most, kb_json_ratio(net_gain(best, isa->valuestring)).middle) : most;
            timed = timed || counts;
        }
        kb_groups_free(&rows);
    }
    return !timed ? NULL
                  : kb_format("With data from main memory, %s%s %s%s.", widest->valuestring,
                              widest->next ? " and above gain" : " gains",
                              most > 0 ? "at most " : "nothing certain",
                              most > 0 ? kb_show_times(most).text : "");
}

static char *describe_unused(const kb_report *report) {
    kb_strings isas = {0};
    kb_json_read_strings(report->machine, "unused_isas", &isas);
    bool has_onednn = false;
    for (size_t i = 0; i < report->result_count; i++) {
        has_onednn =
            has_onednn || (report->results[i].library && strstr(report->results[i].library, "onednn"));
    }
    char *names = kb_strings_join(&isas, ", ");
    char *sentence = isas.count ? kb_format("No built-in variant uses this CPU's %s; oneDNN may%s.", names,
                                            has_onednn ? "" : ": try --lib onednn")
                                : NULL;
    free(names);
    kb_strings_free(&isas);
    return sentence;
}

/* Frees the text. False if there is none. */
static bool add_sentence(cJSON *sentences, const char *isa, char *sentence) {
    if (!sentence) {
        return false;
    }
    cJSON *json = kb_json_append_object(sentences);
    kb_json_add_text(json, "isa", isa);
    kb_json_add_text(json, "text", sentence);
    free(sentence);
    return true;
}

void kb_summary_add_sentences(cJSON *summary, const kb_report *report) {
    const cJSON *isas = kb_json_get(summary, "isas");
    cJSON *sentences = cJSON_AddArrayToObject(summary, "sentences");
    const cJSON *widest = NULL;
    for (int i = cJSON_GetArraySize(isas) - 1, widths = 0; i >= 0; i--) {
        const char *isa = cJSON_GetArrayItem(isas, i)->valuestring;
        const bool is_width = !kb_isa_is_extension(isa);
        if ((!is_width || widths < WIDTHS_TOLD) &&
            add_sentence(sentences, isa, describe_gains(summary, isa)) && is_width) {
            widest = widths++ ? widest : cJSON_GetArrayItem(isas, i);
        }
    }
    add_sentence(sentences, NULL, widest ? describe_memory(summary, widest) : NULL);
    add_sentence(sentences, NULL, describe_unused(report));
}

char *kb_machine_title(const cJSON *machine) {
    const char *generation = text(machine, "generation");
    kb_text title;
    FILE *out = kb_text_open(&title);
    for (const char *at = kb_json_string(machine, "cpu", "An unknown CPU"); *at;) {
        const size_t mark = strncmp(at, "(R)", 3) == 0 ? 3 : strncmp(at, "(TM)", 4) == 0 ? 4 : 0;
        fprintf(out, "%.*s", !mark, at);
        at += mark ? mark : 1;
    }
    fprintf(out, *generation ? " (%s)" : "%s", generation);
    return kb_text_close(&title);
}

void kb_noise_sentences(const cJSON *machine, kb_strings *sentences) {
    const cJSON *noise = kb_json_get(machine, "noise"), *item = NULL;
    cJSON_ArrayForEach (item, noise) {
        const char *message = kb_json_string(item, "message", NULL);
        if (message) {
            kb_strings_add(sentences, message);
        }
    }
}
