/* Family "softmax": y = exp(x - max) / sum along each row. A row that holds NaN or +inf, or only -inf,
 * is all NaN. */
typedef struct kb_softmax {
    int64_t rows, cols;
    int64_t row_stride, stride; /* between rows and between elements, in both tensors */
    const float *x;
    float *y; /* may equal x */
    int32_t threads;
    uint8_t reserved[4];
} kb_softmax;
