#include "tensor/window.h"

#include <math.h>
#include <unistd.h>

int64_t kb_page_size(void) {
    return sysconf(_SC_PAGESIZE);
}

static kb_extent pages_of_run(const kb_window *window, int64_t run, int64_t page) {
    int64_t start = window->offset + kb_run_start(&window->runs, run);
    return (kb_extent){.start = (start - window->before) & -page,
                       .end = (start + window->runs.bytes + window->after + page - 1) & -page};
}

bool kb_window_next_extent(const kb_window *window, kb_extent *extent) {
    /* An empty tensor still has its margins. */
    const bool empty = window->runs.count == 0;
    const int64_t count = empty ? window->before + window->after > 0 : window->runs.count;
    const int64_t first = extent->end_run, page = kb_page_size();
    if (first >= count) {
        return false;
    }
    *extent = pages_of_run(window, first, page);
    extent->first_run = first;
    for (extent->end_run = first + 1; extent->end_run < count; extent->end_run++) {
        kb_extent next = pages_of_run(window, extent->end_run, page);
        if (next.start > extent->end) {
            break;
        }
        extent->end = next.end;
    }
    return true;
}

double kb_resident_bytes(const kb_runs *runs, int64_t margin) {
    double slack = 2 * (double)(margin + kb_page_size());
    return fmin((double)runs->span + slack, (double)runs->count * ((double)runs->bytes + slack));
}
