/* The least CBLAS library: row-major, untransposed, beta = 0. As it loads, it appends the thread counts that
 * it was given to the file that HARNESS_LOG names. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void log_settings(void) {
    static const char *const names[] = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS",
                                        "MKL_NUM_THREADS", "BLIS_JC_NT",           "OMP_PROC_BIND"};
    const char *path = getenv("HARNESS_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (!log) {
        return;
    }
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const char *value = getenv(names[i]);
        fprintf(log, "%s%s", i ? " " : "", value ? value : "-");
    }
    fputc('\n', log);
    fclose(log);
}

void cblas_sgemm(int layout, int transa, int transb, int m, int n, int k, float alpha, const float *a,
                 int lda, const float *b, int ldb, float beta, float *c, int ldc);

void cblas_sgemm(int layout, int transa, int transb, int m, int n, int k, float alpha, const float *a,
                 int lda, const float *b, int ldb, float beta, float *c, int ldc) {
    (void)layout, (void)transa, (void)transb, (void)beta;
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int l = 0; l < k; l++) {
                sum += (double)a[i * lda + l] * b[l * ldb + j];
            }
            c[i * ldc + j] = (float)(alpha * sum);
        }
    }
}
