/* Numbers as text. Each result lives to the end of the expression that made it. NAN gives "". */
#ifndef KB_BASE_UNITS_H
#define KB_BASE_UNITS_H

#include <time.h>

#include "base/stats.h"

typedef struct kb_shown {
    char text[48];
} kb_shown;

/* Text that reads back as the very same number. */
kb_shown kb_show_exact(double value);
/* Three significant digits, or all of the whole ones: "0.0123", "88.8", "1204". */
kb_shown kb_show_number(double value, const char *unit);
/* "1.70 ms" */
kb_shown kb_show_time(double nanoseconds);
/* Rounded up, for a person who waits: "40 s", "3 min". */
kb_shown kb_show_wait(double seconds);
/* 0.042 is "4.2%", and 12 is "12.0x". */
kb_shown kb_show_share(double share);
/* 1.052 is "+5.2%", and 12 is "12.0x". */
kb_shown kb_show_change(double ratio);
/* With the digits that a reader needs: "0.71x", "1.04x", "4.5x", "22x". */
kb_shown kb_show_times(double ratio);
/* "+5.2% (+4.1% to +6.3%)" */
kb_shown kb_show_ratio(kb_interval ratio);
/* In UTC: "2026-01-31T09:30:00Z". */
kb_shown kb_show_date(time_t when);

#endif
