/* As much of cuBLAS as the peer calls, on the host and by the definition. */
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's names change between
// releases
const char *cublasGetStatusName(cublasStatus_t status) {
    return status ? "CUBLAS_STATUS_MOCK" : "CUBLAS_STATUS_SUCCESS";
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = malloc(1);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    return handle && mode == CUBLAS_DEFAULT_MATH ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                           int n, int k, const float *alpha, const float *a, int lda, const float *b, int ldb,
                           const float *beta, float *c, int ldc) {
    if (!handle || lda < (transa ? k : m) || ldb < (transb ? n : k) || ldc < m) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    for (long at = 0; at < (long)m * n; at++) {
        const long i = at % m, j = at / m;
        float sum = 0;
        for (long l = 0; l < k && *alpha != 0; l++) {
            sum += a[transa ? l + i * lda : i + l * lda] * b[transb ? j + l * ldb : l + j * ldb];
        }
        c[i + j * ldc] = *alpha * sum + (*beta == 0 ? 0 : *beta * c[i + j * ldc]);
    }
    /* This takes a microsecond on mock_cuda.c's clock. */
    return cudaMemcpyAsync(NULL, NULL, 100000, cudaMemcpyDeviceToDevice, NULL)
               ? CUBLAS_STATUS_EXECUTION_FAILED
               : CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
