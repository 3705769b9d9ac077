typedef enum kb_bag_weights {
    KB_WEIGHTS_NONE,
    KB_WEIGHTS_PER_INDEX,  /* indexed like `indices` */
    KB_WEIGHTS_POSITIONAL, /* by place in the bag */
} kb_bag_weights;

/* Family "embedding_bag": row i of `out` sums the table's rows indices[offsets[i]] up to
 * indices[offsets[i + 1] - 1]. For an index outside the table, `run` must return KB_FAILED without reading
 * that row, and may leave anything in `out`. */
typedef struct kb_embedding_bag {
    int64_t rows, dim, bags;
    int64_t total;      /* the number of indices: offsets[bags] */
    int64_t row_stride; /* in the table's elements */
    const void *table;  /* keeps its values from `prepare` on */
    /* A u8 row stands for scale * q + bias. The two are here, rows x 2, and keep their values like the table;
     * or with `fused`, they follow the row's `dim` bytes, at any alignment. */
    const float *scale_bias;
    const void *indices, *offsets;
    const float *weights;
    float *out;          /* bags x dim */
    kb_dtype dtype;      /* of the table: KB_F32, KB_F16, KB_BF16 or KB_U8 */
    kb_dtype index_type; /* of indices and offsets: KB_S32 or KB_S64 */
    kb_bag_weights weighting;
    int32_t threads;
    bool fused;
    bool mean; /* divide by the bag's length; an empty bag gives zeros */
    uint8_t reserved[6];
} kb_embedding_bag;
