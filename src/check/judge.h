/* Compares every element of an output with the reference. */
#ifndef KB_CHECK_JUDGE_H
#define KB_CHECK_JUDGE_H

#include "kbench/family.h"
#include "model/result.h"

typedef struct kb_judgement {
    kb_accuracy accuracy;
    /* With mismatches: */
    int64_t first;       /* the logical index of the first */
    const char *symptom; /* a word that is the same for errors of one sort */
    char *message;       /* names the first wrong element and where the others lie */
    char *where;         /* the latter alone: "the last 3 columns" */
} kb_judgement;

typedef struct kb_standard {
    const kb_expected *expected;
    bool finite_is_enough; /* accuracy is not being judged, only whether poison got in */
    bool verdict_only;     /* the sizes of errors that pass are not wanted */
    uint32_t prefill;      /* the bits that the output held before the call, or 0 */
} kb_standard;

kb_judgement kb_judge(const kb_tensor *tensor, const void *dense, kb_standard standard);
/* An element's value as messages give it, allocated. */
char *kb_element_text(kb_dtype type, const void *array, int64_t index);
void kb_judgement_free(kb_judgement *judgement);

#endif
