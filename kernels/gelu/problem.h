/* Family "gelu": y = x * Phi(x), or with `tanh_form`, x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3))). */
typedef struct kb_gelu {
    int64_t n;
    int64_t stride; /* between elements, in both tensors */
    const float *x;
    float *y; /* may equal x */
    int32_t threads;
    bool tanh_form;
    uint8_t reserved[3];
} kb_gelu;
