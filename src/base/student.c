#include "base/student.h"

#include <math.h>
#include <stdbool.h>

enum {
    /* The series below has a term per two degrees. Stopping here widens an interval by about 1% at most. */
    MAX_DEGREES = 1000,
    BISECTIONS = 40,
};

/* P(|T| <= t) in closed form, where angle = atan(t / sqrt(degrees)). */
static double t_within(double angle, size_t degrees) {
    bool odd = degrees % 2;
    double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;
    for (size_t power = odd; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double kb_t_critical(double alpha, size_t degrees) {
    degrees = degrees < MAX_DEGREES ? degrees : MAX_DEGREES;
    double low = 0, high = M_PI_2;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(1 - t_within(middle, degrees) > alpha ? &low : &high) = middle;
    }
    return sqrt((double)degrees) * tan(high);
}

double kb_normal_critical(double alpha) {
    double low = 0, high = 10;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(erfc(middle * M_SQRT1_2) > alpha ? &low : &high) = middle;
    }
    return high;
}
