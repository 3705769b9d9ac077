#include "run/progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/screen.h"
#include "base/system.h"
#include "base/units.h"

static const double redraw_seconds = 0.1;
/* Between the lines of a log: at first, and at most. */
static const double FIRST_LOG_SECONDS = 5, LOG_SECONDS = 30;
/* Before this much time has passed, the caller's estimate says more than the pace so far. */
static const double settling_seconds = 2;

kb_progress kb_progress_start(size_t total_steps, double total_cost) {
    return (kb_progress){.shown = kb_is_terminal(stderr),
                         .last_drawn = kb_is_terminal(stderr) ? 0 : kb_now_seconds(),
                         .total_steps = total_steps,
                         .total_cost = total_cost,
                         .started = kb_now_seconds()};
}

static double seconds_left(const kb_progress *progress, double now) {
    double pace = (now - progress->started + settling_seconds) / (progress->done_cost + settling_seconds);
    double cost = progress->total_cost - progress->done_cost;
    return cost > 0 ? cost * pace : 0;
}

/* A line that wraps can't be erased. No character takes more columns than bytes, so bytes are counted. */
static void cut_to_screen(char *line) {
    size_t room = (size_t)kb_screen_columns(stderr) - 1;
    if (strlen(line) > room) {
        while (room > 0 && (line[room] & 0xc0) == 0x80) {
            room--;
        }
        line[room] = '\0';
    }
}

void kb_progress_show(kb_progress *progress, const char *label) {
    double now = kb_now_seconds();
    double mean_step = (now - progress->started) / (double)(progress->done_steps + 1);
    /* Only a stream of very short steps is thinned out, so that a slow step shows its own label. */
    bool too_soon = now - progress->last_drawn < redraw_seconds && mean_step < redraw_seconds / 10;
    const double pause =
        fmax(FIRST_LOG_SECONDS, fmin(LOG_SECONDS, 2 * (progress->last_drawn - progress->started)));
    if (progress->shown ? too_soon : now - progress->last_drawn < pause) {
        return;
    }
    progress->last_drawn = now;
    char *safe = kb_printable(label);
    char *line = kb_format("[%zu/%zu] about %s left  %s", progress->done_steps + 1, progress->total_steps,
                           kb_show_wait(seconds_left(progress, now)).text, safe);
    cut_to_screen(line);
    fprintf(stderr, progress->shown ? "\r%s\033[K" : "%s\n", line);
    free(line);
    free(safe);
}

void kb_progress_advance(kb_progress *progress, double cost) {
    progress->done_steps++;
    progress->done_cost += cost;
}

void kb_progress_end(kb_progress *progress) {
    if (progress->shown) {
        fputs("\r\033[K", stderr);
    }
    progress->shown = false;
}
