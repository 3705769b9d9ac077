typedef enum kb_binary_op {
    KB_OP_EQ,
    KB_OP_NE,
    KB_OP_LT,
    KB_OP_LE,
    KB_OP_GT,
    KB_OP_GE,
    KB_OP_MAX,
    KB_OP_MIN,
} kb_binary_op;

/* Families "compare" and "minmax": out = a op b, broadcast as in NumPy. All three are dense and row-major.
 * A comparison writes bytes of 0 or 1. max and min write `dtype`, and give NaN if either operand is NaN. */
typedef struct kb_binary {
    int64_t shape[KB_MAX_AXES];                             /* of out */
    int64_t a_strides[KB_MAX_AXES], b_strides[KB_MAX_AXES]; /* in elements; 0 on an axis of length 1 */
    const void *a, *b;
    void *out;
    int32_t rank; /* at least 1 */
    kb_binary_op op;
    kb_dtype dtype;
    int32_t threads;
} kb_binary;

typedef kb_binary kb_compare;
typedef kb_binary kb_minmax;
