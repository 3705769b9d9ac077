/* A survey's screen. Each line of ISAs heads the workloads that climb those, so any number of ISAs fits. */
#include "format/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"
#include "machine/isa.h"

enum {
    TITLE,
    BEST,
    SPEED,
    SHARE,
    LEFT_COLUMNS,
};

enum {
    LOSSES_ON_A_SCREEN = 3,
    LOSSES_IN_A_DOCUMENT = 100,
    MOST_ISAS = 64,
};

static const char *text(const cJSON *object, const char *key) {
    return kb_json_string(object, key, "");
}

/* Allocated, as are the next two. */
static char *gain_text(const cJSON *gain) {
    const char *standing = text(gain, "standing");
    if (!gain || *text(gain, "trouble") || strcmp(standing, "tie") == 0) {
        return kb_copy(!gain ? "" : *standing ? "tie" : text(gain, "trouble"));
    }
    return kb_format("%s%s", strcmp(standing, "unsure") == 0 ? "~" : "",
                     kb_show_times(kb_json_ratio(gain).middle).text);
}

static char *speed_text(const cJSON *about) {
    const double speed = kb_json_number(about, "speed", NAN);
    return isnan(speed) ? kb_copy("")
                        : kb_format("%s %s", kb_show_number(speed, "").text, text(about, "unit"));
}

static char *left_cell(const cJSON *row, int column) {
    return column == SPEED   ? speed_text(row)
           : column == SHARE ? kb_copy(kb_show_share(kb_json_number(row, "of_limit", NAN)).text)
                             : kb_printable(kb_json_string(row, column == TITLE ? "title" : "best", "-"));
}

static kb_tone tone_of(const cJSON *gain) {
    const char *standing = text(gain, "standing");
    return *text(gain, "trouble")          ? KB_TONE_BAD
           : strcmp(standing, "loss") == 0 ? KB_TONE_WARN
           : strcmp(standing, "gain") == 0 ? KB_TONE_PLAIN
                                           : KB_TONE_FAINT;
}

/* NULL unless that ISA is on the row's ladder. */
static const cJSON *step_of(const cJSON *row, const char *isa) {
    const cJSON *step = NULL;
    cJSON_ArrayForEach (step, kb_json_get(row, "steps")) {
        if (kb_json_flag(step, "on_ladder") && strcmp(text(step, "isa"), isa) == 0) {
            break;
        }
    }
    return step;
}

/* Rows under one line of ISAs, each of which has a column if its width is not 0. */
typedef struct block {
    const char *section;
    const cJSON **rows;
    size_t count;
    int widths[MOST_ISAS];
} block;

typedef struct screen {
    kb_page *page;
    kb_strings isas;
    int left[LEFT_COLUMNS], left_width;
    block *blocks;
    size_t block_count;
} screen;

/* "+vnni", after the ISA that it extends. Allocated. */
static char *column_title(const char *isa) {
    const char *joint = kb_isa_is_extension(isa) ? strchr(isa, '_') : NULL;
    return joint ? kb_format("+%s", joint + 1) : kb_printable(isa);
}

/* Frees `cell`. */
static int wider(int width, char *cell) {
    const int own = kb_text_width(cell);
    free(cell);
    return own > width ? own : width;
}

/* Widens the columns for a row, and returns the width of a whole line. */
static int make_room(const screen *self, block *columns, const cJSON *row) {
    int total = self->left_width;
    for (size_t i = 0; i < self->isas.count && i < MOST_ISAS; i++) {
        const cJSON *step = step_of(row, self->isas.items[i]);
        if (step) {
            columns->widths[i] =
                wider(wider(columns->widths[i], gain_text(step)), column_title(self->isas.items[i]));
        }
        total += columns->widths[i] ? 1 + columns->widths[i] : 0;
    }
    return total;
}

static void place_row(screen *self, const cJSON *row) {
    size_t place = 0;
    for (; place < self->block_count; place++) {
        block tried = self->blocks[place];
        if (strcmp(tried.section, text(row, "section")) == 0 &&
            make_room(self, &tried, row) <= kb_page_width(self->page)) {
            break;
        }
    }
    if (place == self->block_count) {
        KB_APPEND(self->blocks, self->block_count, (block){.section = text(row, "section")});
    }
    block *chosen = &self->blocks[place];
    make_room(self, chosen, row);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    KB_APPEND(chosen->rows, chosen->count, row);
}

/* Right-aligned so that it ends at column `end`, or with a negative one, starting there. Frees `cell`. */
static void put_cell(kb_page *page, int *column, int end, kb_tone tone, char *cell) {
    const int start = end < 0 ? -end : end - kb_text_width(cell),
              gap = start > *column ? start - *column : *column > 0;
    if (*cell) {
        fprintf(page->out, "%*s", gap, "");
        kb_page_text(page, tone, cell);
        *column += gap + kb_text_width(cell);
    }
    free(cell);
}

/* The titles of the columns, for a NULL row. */
static void put_steps(const screen *self, const block *columns, const cJSON *row, int column) {
    int end = self->left_width;
    for (size_t i = 0; i < self->isas.count && i < MOST_ISAS; i++) {
        const cJSON *step = step_of(row, self->isas.items[i]);
        end += columns->widths[i] ? 1 + columns->widths[i] : 0;
        if (columns->widths[i]) {
            put_cell(self->page, &column, end, row ? tone_of(step) : KB_TONE_STRONG,
                     row ? gain_text(step) : column_title(self->isas.items[i]));
        }
    }
    fputc('\n', self->page->out);
}

static void write_block(const screen *self, const block *rows) {
    int column = 0;
    const bool continues = rows > self->blocks && strcmp(rows[-1].section, rows->section) == 0;
    put_cell(self->page, &column, 0, KB_TONE_STRONG, kb_copy(continues ? "" : rows->section));
    put_steps(self, rows, NULL, column);
    for (size_t r = 0; r < rows->count; r++) {
        column = 0;
        for (int i = 0, start = 2; i < LEFT_COLUMNS; start += self->left[i++] + 2) {
            put_cell(self->page, &column, i < SPEED ? -start : start + self->left[i],
                     i == BEST ? KB_TONE_GOOD : KB_TONE_PLAIN, left_cell(rows->rows[r], i));
        }
        put_steps(self, rows, rows->rows[r], column);
    }
}

static void write_blocks(const screen *self) {
    static const char *const steps = "gain over the best before it";
    kb_page *page = self->page;
    int column = 0;
    put_cell(page, &column, -(self->left[TITLE] + 4), KB_TONE_FAINT, kb_copy("best ISA"));
    put_cell(page, &column, self->left_width - 1, KB_TONE_FAINT, kb_copy("speed, % of limit"));
    put_cell(page, &column, -(self->left_width + 1), KB_TONE_FAINT,
             kb_copy(self->left_width + (int)strlen(steps) < kb_page_width(page) ? steps : "gain"));
    fputc('\n', page->out);
    for (size_t i = 0; i < self->block_count; i++) {
        write_block(self, &self->blocks[i]);
    }
}

/* False, with nothing written, if some row is too wide for it. */
static bool write_screen(kb_page *page, const cJSON *summary) {
    const cJSON *rows = kb_json_get(summary, "rows"), *row = NULL;
    screen self = {
        .page = page,
        .left = {[BEST] = (int)strlen("best ISA"), [SPEED] = (int)strlen("speed, % of "), [SHARE] = 3}};
    kb_json_read_strings(summary, "isas", &self.isas);
    cJSON_ArrayForEach (row, rows) {
        for (int i = 0; i < LEFT_COLUMNS; i++) {
            self.left[i] = wider(self.left[i], left_cell(row, i));
        }
    }
    self.left_width =
        self.left[TITLE] + self.left[BEST] + self.left[SPEED] + self.left[SHARE] + 2 * LEFT_COLUMNS + 1;
    bool fits = self.left_width + (int)strlen("gain") < kb_page_width(page);
    cJSON_ArrayForEach (row, rows) {
        fits = fits && make_room(&self, &(block){0}, row) <= kb_page_width(page);
        place_row(&self, row);
    }
    if (fits) {
        write_blocks(&self);
    }
    for (size_t i = 0; i < self.block_count; i++) {
        free(self.blocks[i].rows);
    }
    free(self.blocks);
    kb_strings_free(&self.isas);
    return fits;
}

/* Frees `value`. */
static void add_phrase(kb_strings *phrases, const char *subject, char *value) {
    KB_APPEND(phrases->items, phrases->count, kb_format("%s %s", subject, value));
    free(value);
}

/* For Markdown, and a narrow screen. */
static void write_table(kb_page *page, const cJSON *summary) {
    static const kb_column columns[] = {{.title = "workload"},
                                        {.title = "best ISA"},
                                        {.title = "speed", .numeric = true},
                                        {.title = "of limit", .numeric = true}};
    kb_table table = {.columns = columns,
                      .column_count = LEFT_COLUMNS,
                      .group_title = "",
                      .note_title = "gain over the best before it"};
    const cJSON *rows = kb_json_get(summary, "rows"), *row = NULL, *step = NULL;
    cJSON_ArrayForEach (row, rows) {
        kb_row *line = kb_table_add_row(&table);
        line->group = row == rows->child || strcmp(text(row, "section"), text(row->prev, "section")) != 0
                          ? kb_copy(text(row, "section"))
                          : NULL;
        for (int i = 0; i < LEFT_COLUMNS; i++) {
            line->cells[i] = left_cell(row, i);
        }
        kb_strings steps = {0};
        cJSON_ArrayForEach (step, kb_json_get(row, "steps")) {
            if (kb_json_flag(step, "on_ladder")) {
                add_phrase(&steps, text(step, "isa"), gain_text(step));
            }
        }
        line->note = steps.count ? kb_strings_join(&steps, ", ") : NULL;
        kb_strings_free(&steps);
    }
    kb_table_finish(&table, page);
}

static char *peer_text(const cJSON *peer) {
    char *figure =
        kb_json_get(peer, "standing") || kb_json_get(peer, "trouble") ? gain_text(peer) : speed_text(peer);
    char *whole = kb_format(*text(peer, "remark") ? "%s (%s)" : "%s%s", figure, text(peer, "remark"));
    free(figure);
    return whole;
}

static void write_peers(kb_page *page, const cJSON *summary) {
    kb_groups peers = {0};
    const cJSON *row = NULL, *peer = NULL;
    cJSON_ArrayForEach (row, kb_json_get(summary, "rows")) {
        cJSON_ArrayForEach (peer, kb_json_get(row, "peers")) {
            kb_groups_add(&peers, KB_KEY(text(peer, "variant")), row);
            kb_groups_add(&peers, KB_KEY(text(peer, "variant")), peer);
        }
    }
    for (size_t i = 0; i < peers.count; i++) {
        const kb_group *own = peers.items[i];
        const char *device = text(kb_json_get(summary, "devices"), own->key.parts[0]);
        kb_strings phrases = {0};
        bool compared = false;
        for (size_t at = 0; at < own->count; at += 2) {
            add_phrase(&phrases, text(own->members[at], "name"), peer_text(own->members[at + 1]));
            compared = compared || kb_json_get(own->members[at + 1], "over");
        }
        kb_page_heading(page, "%s%s%s%s", own->key.parts[0], *device ? " on " : "", device,
                        compared ? ", as a multiple of the best ISA's speed" : "");
        kb_page_phrases(page, &phrases);
        kb_strings_free(&phrases);
    }
    kb_groups_free(&peers);
}

static void write_losses(kb_page *page, const cJSON *losses) {
    const int count = cJSON_GetArraySize(losses),
              most = page->markdown || page->verbose ? LOSSES_IN_A_DOCUMENT : LOSSES_ON_A_SCREEN;
    if (count > most) {
        kb_page_heading(page, "Where a wider ISA loses: %d of %d%s", most, count,
                        most == LOSSES_ON_A_SCREEN ? " (--verbose lists more)" : "");
    } else if (count) {
        kb_page_heading(page, "Where a wider ISA loses");
    }
    for (int i = 0; i < count && i < most; i++) {
        const cJSON *loss = cJSON_GetArrayItem(losses, i);
        kb_page_item(page, KB_TONE_PLAIN, "%s takes %s as long as %s on %s", text(loss, "variant"),
                     kb_show_number(kb_json_number(loss, "ratio", NAN), "x").text, text(loss, "beaten_by"),
                     kb_json_string(loss, "workload", text(loss, "case")));
    }
}

static void write_key(kb_page *page, const cJSON *summary) {
    const cJSON *row = NULL;
    bool means = false, from_scalar = true;
    cJSON_ArrayForEach (row, kb_json_get(summary, "rows")) {
        means = means || kb_json_number(row, "cases", 1) > 1;
        from_scalar = from_scalar && strcmp(text(kb_json_get(row, "steps")->child, "over"), "scalar") == 0;
    }
    kb_page_line(page, KB_TONE_FAINT, "The limit is this CPU's measured peak.%s%s",
                 from_scalar ? " A row's first gain is over plain C." : "",
                 means ? " A row of several cases has their geometric mean." : "");
}

static void write_sentences(kb_page *page, const cJSON *summary) {
    const cJSON *item = NULL;
    kb_page_gap(page);
    cJSON_ArrayForEach (item, kb_json_get(summary, "sentences")) {
        kb_page_line(page, KB_TONE_PLAIN, "%s", text(item, "text"));
    }
}

void kb_page_summary(kb_page *page, const kb_report *report) {
    cJSON *summary = kb_report_has_summary(report) ? kb_summary_json(report) : NULL;
    const int most_columns = page->most_columns;
    page->most_columns = KB_USUAL_COLUMNS;
    if (summary) {
        kb_page_heading(page, "%s", text(summary, "machine"));
        if (page->markdown || !write_screen(page, summary)) {
            write_table(page, summary);
        }
        write_key(page, summary);
        write_peers(page, summary);
        write_losses(page, kb_json_get(summary, "losses"));
        write_sentences(page, summary);
    }
    page->most_columns = most_columns;
    cJSON_Delete(summary);
}
