#include "base/units.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"

KB_PRINTF(2) static kb_shown show(double value, const char *format, ...) {
    kb_shown shown = {""};
    if (!isnan(value)) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(shown.text, sizeof shown.text, format, arguments);
        va_end(arguments);
    }
    return shown;
}

kb_shown kb_show_exact(double value) {
    if (fabs(value) < 0x1p53 && value == floor(value)) {
        return show(value, "%lld", (long long)value);
    }
    kb_shown brief = show(value, "%.15g", value);
    return strtod(brief.text, NULL) == value ? brief : show(value, "%.17g", value);
}

kb_shown kb_show_number(double value, const char *unit) {
    double size = fabs(value);
    if (size < 0.001 || size >= 1e9) {
        return show(value, "%.2g%s", value, unit);
    }
    int decimals = 0;
    while (size * pow(10, decimals) < 99.95) {
        decimals++;
    }
    return show(value, "%.*f%s", decimals, value, unit);
}

kb_shown kb_show_time(double nanoseconds) {
    static const char *const units[] = {" ns", " µs", " ms", " s"};
    size_t unit = 0;
    while (nanoseconds >= 999.5 && unit + 1 < KB_COUNT(units)) {
        nanoseconds /= 1000;
        unit++;
    }
    return kb_show_number(nanoseconds, units[unit]);
}

kb_shown kb_show_wait(double seconds) {
    if (seconds < 120) {
        return show(seconds, "%.0f s", fmax(1, ceil(seconds)));
    }
    return seconds < 7200 ? show(seconds, "%.0f min", ceil(seconds / 60))
                          : show(seconds, "%g h", ceil(seconds / 3600));
}

kb_shown kb_show_share(double share) {
    if (share >= 10) {
        return kb_show_number(share, isinf(share) ? "" : "x");
    }
    return show(share, share < 0.0995 ? "%.1f%%" : "%.0f%%", 100 * share);
}

kb_shown kb_show_change(double ratio) {
    return ratio < 10 ? show(ratio, "%+.1f%%", 100 * (ratio - 1)) : kb_show_number(ratio, "x");
}

kb_shown kb_show_times(double ratio) {
    return ratio < 0.1 || ratio >= 1e6 ? show(ratio, "%.2gx", ratio)
                                       : show(ratio, "%.*fx", ratio < 1.095 ? 2 : ratio < 9.95, ratio);
}

kb_shown kb_show_ratio(kb_interval ratio) {
    if (!(ratio.high < DBL_MAX)) {
        return kb_show_change(ratio.middle);
    }
    return show(ratio.middle, "%.12s (%.12s to %.12s)", kb_show_change(ratio.middle).text,
                kb_show_change(ratio.low).text, kb_show_change(ratio.high).text);
}

kb_shown kb_show_date(time_t when) {
    kb_shown shown = {""};
    struct tm parts;
    if (gmtime_r(&when, &parts)) {
        strftime(shown.text, sizeof shown.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    }
    return shown;
}
