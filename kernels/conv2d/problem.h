typedef enum kb_conv_layout {
    KB_NHWC,  /* weights are KRSC */
    KB_NCHW,  /* weights are KCRS */
    KB_NCHW4, /* as KB_NCHW, but four channels lie innermost in x, y and the weights' C */
} kb_conv_layout;

/* Family "conv2d": y = post_ops(x cross-correlated with the weights, on zero padding). With `backward`,
 * y is read, and x gets the gradient. Tensors are dense. A filter sees c / groups channels. */
typedef struct kb_conv2d {
    int64_t n, c, h, w; /* x */
    int64_t k, ho, wo;  /* y */
    int64_t r, s, groups;
    int64_t stride_h, stride_w, dilation_h, dilation_w;
    int64_t pad_top, pad_bottom, pad_left, pad_right;
    void *x, *y;
    const void *weights;
    kb_dtype dtype; /* of x and the weights: KB_F32 or KB_F16, summed in f32, or KB_S8, summed in s32 */
    kb_dtype out;   /* of y: as dtype, or KB_S32 for KB_S8 */
    kb_conv_layout layout;
    int32_t threads;
    bool backward;
    bool packed;          /* the weights keep their values from `prepare` on */
    kb_post_ops post_ops; /* a channel is one of y's */
} kb_conv2d;
