/* softmax by its definition, in f64, and its error bound. docs/operations.md derives the constants. */
#include <float.h>
#include <math.h>

#include "definition.h"

/* The relative error of the term exp(-depth): 4 ULP for exp, and 3 roundings of its argument. */
static double term_error(double depth) {
    return KB_F32_ROUNDOFF * (8 + 3 * depth);
}

/* The relative error of the row's sum. `y` is the row's exact result. */
static double sum_error(const float *x, const double *y, int64_t cols, double largest) {
    double of_terms = 0, of_additions = 0;
    int64_t terms = 0, ones = 0;
    for (int64_t i = 0; i < cols; i++) {
        if (y[i] > 0) {
            of_terms += y[i] * term_error(largest - x[i]);
            /* An addition loses at most one rounding of the sum, and at most its smaller operand. */
            of_additions += y[i] < KB_F32_ROUNDOFF ? y[i] : KB_F32_ROUNDOFF;
            terms++;
            ones += x[i] == largest;
        }
    }
    const bool only_counts = ones == terms && terms <= 1 << FLT_MANT_DIG;
    return of_terms + (only_counts ? 0 : of_additions);
}

static void solve_row(const float *x, int64_t cols, double *y, double *bound) {
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < cols; i++) {
        largest = x[i] > largest ? x[i] : largest;
    }
    /* A NaN, a +inf, or only -inf: each makes some difference NaN, and so the sum. */
    for (int64_t i = 0; i < cols; i++) {
        y[i] = exp(x[i] - largest);
        sum += y[i];
    }
    for (int64_t i = 0; i < cols; i++) {
        y[i] /= sum;
    }
    /* The 2 are the reciprocal and the product. A sum that loses a share s makes y larger by s / (1 - s). */
    const double lost = sum_error(x, y, cols, largest) + 2 * KB_F32_ROUNDOFF;
    for (int64_t i = 0; i < cols; i++) {
        const double relative = y[i] > 0 ? (term_error(largest - x[i]) + lost) / fmax(1 - lost, 0) : 0;
        /* An exp that builds 2^(n - 1) from its bits flushes the lowest normal results too. */
        bound[i] = isnan(sum) ? 0 : y[i] * relative + 2 * FLT_MIN;
    }
}

void kb_softmax_reference(const kb_reference_job *job) {
    const int64_t cols = job->values[SOFTMAX_COLS].whole, rows = cols ? job->values[SOFTMAX_ROWS].whole : 0;
    const float *x = job->dense[0];
    const kb_expected y = job->expected[softmax_output(job->values)];
#pragma omp parallel for if (rows > 1 && rows * cols > 1 << 21)
    for (int64_t row = 0; row < rows; row++) {
        if (!*job->stop) {
            solve_row(x + row * cols, cols, y.value + row * cols, y.bound + row * cols);
        }
    }
}
