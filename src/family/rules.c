#include "family/rules.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/words.h"
#include "family/calls.h"
#include "family/field.h"
#include "tensor/layout.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define REFUSE(...) KB_FAIL(error, KB_EXIT_USAGE, __VA_ARGS__)

enum {
    LONGEST_NAME = 40,
    LONGEST_CHAIN_WORD = 16, /* so that a whole chain fits in a kb_digits */
};

/* Leaves room to add sizes, guard pages and offsets without overflow. */
static const int64_t size_limit = INT64_C(1) << 62;

static bool is_made_of(const char *text, const char *characters, size_t longest) {
    return text && *text && !text[strspn(text, characters)] && strlen(text) <= longest;
}

bool kb_is_identifier(const char *name) {
    return is_made_of(name, LETTERS "0123456789_", LONGEST_NAME) && strchr(LETTERS, *name);
}

static bool has_free_name(const kb_family *family, int index, kb_error *error) {
    /* The keys that every family has, and the others that a spec gives a meaning to. */
    static const char *const reserved[] = {"threads",  "cache",       "count",   "name",
                                           "inputs",   "expect",      "family",  "problems",
                                           "defaults", "description", "comment", NULL};
    const char *name = family->fields[index].name;
    if (!kb_is_identifier(name)) {
        return REFUSE("field %d is named \"%.80s\", but a name must be " KB_IDENTIFIER_RULE, index,
                      name ? name : "");
    }
    if (kb_word_index(name, reserved) >= 0) {
        return REFUSE("a field can't be named %s: that name is reserved, as specs give it a meaning", name);
    }
    for (int i = 0; i < index; i++) {
        if (strcasecmp(name, family->fields[i].name) == 0) {
            return REFUSE("duplicate field: two are named %s", name);
        }
    }
    return true;
}

static bool has_sound_words(const kb_field *field, kb_error *error) {
    const bool chain = field->type == KB_FIELD_CHAIN;
    if (!chain && field->type != KB_FIELD_WORD) {
        return !field->words || REFUSE("it has words, so its type must be KB_FIELD_WORD or KB_FIELD_CHAIN");
    }
    if (!field->words || !field->words[0]) {
        return REFUSE("it has no words");
    }
    const int longest = chain ? LONGEST_CHAIN_WORD : LONGEST_NAME;
    for (int i = 0; field->words[i]; i++) {
        const char *word = field->words[i];
        if (i == KB_MAX_WORDS || !is_made_of(word, LETTERS "0123456789_.-", (size_t)longest)) {
            return REFUSE(
                "word %d can't be used: a field has up to 255 words and then NULL, each of up to %d "
                "letters, digits and _ . -",
                i, longest);
        }
        if (kb_word_index(word, field->words) < i || kb_word_is(word, "null") ||
            (chain && kb_word_is(word, "none"))) {
            return REFUSE("the word %s is reserved, or is there twice", word);
        }
    }
    return true;
}

static bool has_sound_values(const kb_field *field, kb_error *error) {
    kb_value value;
    if (field->derive && !field->fallback) {
        return REFUSE("it has `derive`, so its fallback must name that default, such as \"tight\"");
    }
    if (!field->derive && field->fallback && !kb_field_parse(field, field->fallback, &value, error)) {
        kb_error_prefix(error, "its default");
        return false;
    }
    kb_strings texts = {0};
    kb_strings_split(&texts, field->edge_values ? field->edge_values : "", " ");
    bool valid = true;
    for (size_t i = 0; i < texts.count && valid; i++) {
        valid = kb_field_parse(field, texts.items[i], &value, error);
    }
    kb_strings_free(&texts);
    if (!valid) {
        kb_error_prefix(error, "its edge_values");
    }
    return valid;
}

static bool is_sound_field(const kb_field *field, kb_error *error) {
    if ((unsigned)field->type > KB_FIELD_SHAPE || (unsigned)field->role > KB_FIXED) {
        return REFUSE("its type or its role is none that this kbench knows");
    }
    if (field->type != KB_FIELD_INT && (field->role == KB_AXIS || field->role == KB_STRIDE || field->infer)) {
        return REFUSE("only a KB_FIELD_INT can be an axis or a stride, or be inferred");
    }
    if (field->role == KB_STRIDE && !field->fallback) {
        return REFUSE("a stride needs a default, from which the sweep goes upwards");
    }
    if (field->role != KB_SETTING && field->edge_values) {
        return REFUSE("only a KB_SETTING has edge_values");
    }
    if (field->min > field->max) {
        return REFUSE("its min is above its max");
    }
    return has_sound_words(field, error) && has_sound_values(field, error);
}

bool kb_family_is_sound(const kb_family *family, kb_error *error) {
    if (!family->describe || !family->reference) {
        return REFUSE("it has no %s function", family->describe ? "reference" : "describe");
    }
    if (!family->bind != !family->problem_size) {
        return REFUSE("bind and problem_size go together; with neither, variants get a kb_arguments");
    }
    for (int i = 0; i < family->field_count; i++) {
        if (!has_free_name(family, i, error)) {
            return false;
        }
        if (!is_sound_field(&family->fields[i], error)) {
            kb_error_prefix(error, "field %s", family->fields[i].name);
            return false;
        }
    }
    return true;
}

static bool has_a_value_in_range(const kb_tensor *tensor) {
    if (!kb_dtype_is_integer(tensor->type)) {
        return tensor->least <= tensor->most && tensor->least < INFINITY && tensor->most > -INFINITY;
    }
    const kb_dtype_traits *traits = kb_dtype_traits_of(tensor->type);
    return tensor->least <= tensor->most &&
           ceil(fmax(tensor->least, traits->least)) <= floor(fmin(tensor->most, traits->most));
}

/* What is wrong with a tensor in any case, or NULL. */
static const char *flaw_of(const kb_tensor *tensor) {
    const size_t rank = (size_t)tensor->rank;
    if ((unsigned)tensor->type >= KB_DTYPE_COUNT) {
        return "its type is no kb_dtype that this kbench knows";
    }
    if (tensor->access < KB_READ || tensor->access > KB_READ_WRITE) {
        return "its access must be KB_READ, KB_WRITE or KB_READ_WRITE";
    }
    if (rank > KB_MAX_RANK) {
        return "its rank must be from 0 to 8";
    }
    if (!kb_zero_from(tensor->shape, rank * sizeof(int64_t), sizeof tensor->shape)) {
        return "its shape has more axes than its rank";
    }
    if (tensor->inner_block_axis && (size_t)tensor->inner_block_axis >= rank) {
        return "its inner_block_axis is not one of its axes";
    }
    if (tensor->result_name && !kb_is_identifier(tensor->result_name)) {
        return "its result_name must be " KB_IDENTIFIER_RULE;
    }
    if (tensor->access & KB_WRITE && (tensor->constant || tensor->timing_sets > 1)) {
        return "it is written, so it can't be constant or have timing_sets";
    }
    if (tensor->access & KB_WRITE && kb_dtype_is_complex(tensor->type)) {
        return "an output can't be complex; give it a real type and a last axis of 2";
    }
    return has_a_value_in_range(tensor) ? NULL : "no value of its type lies from `least` to `most`";
}

/* Past 64 bits a stride saturates, and the tensor is then refused as too large. */
static void complete_strides(kb_tensor *tensor) {
    int64_t next = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = tensor->strides[axis] ? tensor->strides[axis] : next;
        if (__builtin_mul_overflow(tensor->strides[axis], kb_max(tensor->shape[axis], 1), &next)) {
            next = INT64_MAX;
        }
    }
}

static bool has_own_name(const kb_site *site, const kb_tensor *tensors, int index) {
    const char *name = tensors[index].name;
    if (!kb_is_identifier(name)) {
        kb_blame_family(site, "names tensor %d \"%.80s\", but a name must be " KB_IDENTIFIER_RULE, index,
                        name ? name : "");
        return false;
    }
    for (int i = 0; i < index; i++) {
        if (strcasecmp(name, tensors[i].name) == 0) {
            kb_blame_family(site, "names two tensors %s", name);
            return false;
        }
    }
    return true;
}

bool kb_tensors_complete(const kb_site *site, kb_tensor *tensors, int count) {
    if (count < 1 || count > KB_MAX_TENSORS) {
        kb_blame_family(site, "returns %d, but a case has from 1 to %d tensors", count, KB_MAX_TENSORS);
        return false;
    }
    bool writes = false;
    for (int i = 0; i < count; i++) {
        if (!has_own_name(site, tensors, i)) {
            return false;
        }
        const char *flaw = flaw_of(&tensors[i]);
        if (flaw) {
            kb_blame_family(site, "gives a malformed tensor %s: %s", tensors[i].name, flaw);
            return false;
        }
        complete_strides(&tensors[i]);
        writes = writes || tensors[i].access & KB_WRITE;
    }
    if (!writes) {
        kb_blame_family(site, "gives no tensor that is written, so there is nothing to judge");
    }
    return writes;
}

/* Counts an empty axis as 1, so that no product of some of the axes overflows either. */
static bool size_fits(const kb_tensor *tensor) {
    int64_t element_size = (int64_t)kb_dtype_size(tensor->type);
    int64_t dense_bytes = element_size, span_bytes = element_size;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t length = kb_max(tensor->shape[axis], 1), stride_bytes = 0, reach_bytes = 0;
        if (__builtin_mul_overflow(dense_bytes, length, &dense_bytes) ||
            __builtin_mul_overflow(tensor->strides[axis], element_size, &stride_bytes) ||
            __builtin_mul_overflow(stride_bytes, length - 1, &reach_bytes) ||
            __builtin_add_overflow(span_bytes, reach_bytes, &span_bytes) || stride_bytes >= size_limit) {
            return false;
        }
    }
    return dense_bytes < size_limit && span_bytes < size_limit;
}

/* The elements that the axes with shorter strides span, and which one step along this axis must clear. */
static int64_t span_within(const kb_tensor *tensor, int axis) {
    int64_t span = 1;
    for (int other = 0; other < tensor->rank; other++) {
        const int64_t stride = tensor->strides[other];
        if (stride < tensor->strides[axis] || (stride == tensor->strides[axis] && other > axis)) {
            span += (tensor->shape[other] - 1) * stride;
        }
    }
    return span;
}

static bool has_short_stride(const kb_family *family, const kb_value *values) {
    for (int i = 0; i < family->field_count; i++) {
        kb_value usual;
        if (family->fields[i].role == KB_STRIDE && kb_field_default(&family->fields[i], values, &usual) &&
            values[i].whole < usual.whole) {
            return true;
        }
    }
    return false;
}

/* A tensor would take it for "dense", while a kernel that reads the field would not. */
static bool has_no_zero_stride(const kb_family *family, const kb_value *values, kb_error *error) {
    for (int i = 0; i < family->field_count; i++) {
        kb_value usual;
        if (family->fields[i].role == KB_STRIDE && values[i].whole == 0 &&
            kb_field_default(&family->fields[i], values, &usual) && usual.whole > 0) {
            return REFUSE("%s is 0, so elements would overlap; its default is %" PRId64,
                          family->fields[i].name, usual.whole);
        }
    }
    return true;
}

static bool lies_apart(const kb_tensor *tensor, kb_error *error) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->strides[axis] < 0) {
            return REFUSE("tensor %s has a negative stride on axis %d", tensor->name, axis);
        }
    }
    for (int axis = 0; axis < tensor->rank && kb_tensor_elements(tensor); axis++) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] < span_within(tensor, axis)) {
            return REFUSE("the elements of tensor %s overlap: axis %d has a stride of %" PRId64
                          ", and needs at least %" PRId64,
                          tensor->name, axis, tensor->strides[axis], span_within(tensor, axis));
        }
    }
    return true;
}

static bool has_valid_size(const kb_tensor *tensor, kb_error *error) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] < 0) {
            return REFUSE("axis %d of tensor %s would have a length of %" PRId64, axis, tensor->name,
                          tensor->shape[axis]);
        }
    }
    return size_fits(tensor) ||
           REFUSE("the size of tensor %s overflows: the limit is 2^62 bytes", tensor->name);
}

bool kb_tensors_fit(const kb_family *family, const kb_value *values, kb_error *error) {
    kb_tensor tensors[KB_MAX_TENSORS];
    const int count = kb_family_describe(family, values, tensors);
    for (int i = 0; i < count; i++) {
        if (!has_valid_size(&tensors[i], error)) {
            return false;
        }
        if (!lies_apart(&tensors[i], error)) {
            /* Otherwise the sweep would drop every such case, and pass what is left. */
            if (!has_short_stride(family, values)) {
                kb_blame_family(
                    &(kb_site){.family = family, .function = "describe function", .values = values},
                    "gives strides that can't be used: %s", error->message);
            }
            return false;
        }
    }
    if (!family->validate && !has_no_zero_stride(family, values, error)) {
        return false;
    }
    return count > 0 || REFUSE("the family describes no tensors");
}
