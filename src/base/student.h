/* Critical values: |X| exceeds the result with probability `alpha`, which lies between 1e-12 and 1. */
#ifndef KB_BASE_STUDENT_H
#define KB_BASE_STUDENT_H

#include <stddef.h>

/* Student's t, with at least 1 degree of freedom. */
double kb_t_critical(double alpha, size_t degrees);
double kb_normal_critical(double alpha);

#endif
