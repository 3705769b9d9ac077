#include "check/diagnose.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/code.h"
#include "base/json.h"
#include "base/memory.h"
#include "check/wrong_elements.h"

/* A fault this near the stack pointer is the stack's own guard. */
enum {
    NEAR_STACK = 1 << 16
};

typedef enum side {
    BEFORE,
    INSIDE,
    GAP,
    AFTER
} side;

static side side_of(const kb_runs *runs, int64_t offset) {
    if (offset < 0 || offset >= runs->span) {
        return offset < 0 ? BEFORE : AFTER;
    }
    return offset - kb_run_start(runs, kb_run_before(runs, offset)) < runs->bytes ? INSIDE : GAP;
}

/* How far outside the tensor the byte at `offset` lies: 1 if it is next to an element. */
static int64_t distance_outside(const kb_runs *runs, int64_t offset) {
    const side at = side_of(runs, offset);
    if (at == BEFORE) {
        return -offset;
    }
    const int64_t end =
        at == AFTER ? runs->span : kb_run_start(runs, kb_run_before(runs, offset)) + runs->bytes;
    return offset - end + 1;
}

static char *describe_outside(const kb_tensor *tensor, const kb_runs *runs, int64_t offset) {
    const side at = side_of(runs, offset);
    const int64_t bytes = distance_outside(runs, offset);
    if (at == BEFORE || at == AFTER) {
        return kb_format("%" PRId64 " byte%s %s of %s", bytes, kb_plural((double)bytes),
                         at == BEFORE ? "before the start" : "past the end", tensor->name);
    }
    char *element = kb_element_name(tensor, kb_element_at(tensor, offset - bytes));
    char *text =
        kb_format("%" PRId64 " byte%s into the gap after %s", bytes, kb_plural((double)bytes), element);
    free(element);
    return text;
}

/* Running off a row's end and off the tensor's end are one bug. */
static char *outside_symptom(const char *verb, const kb_tensor *tensor, side at) {
    return kb_format("%s %s %s", verb, at == BEFORE ? "before" : "after", tensor->name);
}

kb_finding kb_diagnose_damage(const kb_placement *placement, int tensor, kb_damage damage) {
    const kb_runs *runs = &placement->windows[tensor].runs;
    const int64_t farthest = damage.first < 0 ? damage.first : damage.last;
    const char *extent = distance_outside(runs, farthest) > 1 ? "up to " : "";
    char *place = describe_outside(&placement->tensors[tensor], runs, farthest);
    kb_finding finding = {
        .kind = KB_FAILURE_OUT_OF_BOUNDS,
        .message = kb_format("writes %s%s", extent, place),
        .symptom = outside_symptom("writes", &placement->tensors[tensor], side_of(runs, farthest))};
    free(place);
    return finding;
}

static void add_source_line(kb_strings *parts, const char *lead, const cJSON *fault, const char *path_key,
                            const char *offset_key) {
    const char *path = kb_json_string(fault, path_key, NULL);
    char *line = path ? kb_source_line(path, (uint64_t)kb_json_whole(fault, offset_key, 0)) : NULL;
    if (line) {
        KB_APPEND(parts->items, parts->count, kb_format("%s %s", lead, line));
    }
    free(line);
}

/* " (in name, libfoo.so+0x1234, at foo.c:56)" */
static char *code_location(const cJSON *fault) {
    const char *file = kb_json_string(fault, "file", NULL), *symbol = kb_json_string(fault, "symbol", "");
    kb_strings parts = {0};
    if (file) {
        KB_APPEND(parts.items, parts.count,
                  kb_format("in %.200s%s%s+%#" PRIx64, symbol, *symbol ? ", " : "", file,
                            (uint64_t)kb_json_whole(fault, "file_offset", 0)));
    }
    /* A line of the C library's would only distract from the variant's. */
    if (!file || strncmp(file, "libc.so", strlen("libc.so")) != 0) {
        add_source_line(&parts, "at", fault, "path", "file_offset");
    }
    add_source_line(&parts, "called from", fault, "caller_path", "caller_offset");
    char *joined = kb_strings_join(&parts, ", "),
         *text = parts.count ? kb_format(" (%s)", joined) : kb_copy("");
    free(joined);
    kb_strings_free(&parts);
    return text;
}

static kb_finding diagnose_access(const kb_tensor *tensor, const kb_runs *runs, const cJSON *fault,
                                  const char *location) {
    const int64_t offset = kb_json_whole(fault, "offset", 0), write = kb_json_whole(fault, "write", -1);
    const side at = side_of(runs, offset);
    /* An element can always be read, so this was a write to a read-only page. */
    if (at == INSIDE) {
        char *element = kb_element_name(tensor, kb_element_at(tensor, offset));
        kb_finding finding = {.kind = KB_FAILURE_INPUT_MODIFIED,
                              .message = kb_format("writes to the input %s%s", element, location),
                              .symptom = kb_copy(tensor->name)};
        free(element);
        return finding;
    }
    /* Only the first byte of the access is known, and it is at least an element wide. */
    const int64_t reach = at == BEFORE ? offset : offset | ((int64_t)kb_dtype_size(tensor->type) - 1);
    static const char *const verbs[] = {"accesses", "reads", "writes"};
    const char *verb = verbs[write < 0 ? 0 : 1 + (write != 0)];
    char *place = describe_outside(tensor, runs, side_of(runs, reach) == at ? reach : offset);
    kb_finding finding = {.kind = KB_FAILURE_OUT_OF_BOUNDS,
                          .message = kb_format("%s at least %s%s", verb, place, location),
                          .symptom = outside_symptom(verb, tensor, at),
                          .overread_unit =
                              write <= 0 && at != BEFORE ? (int64_t)kb_dtype_size(tensor->type) : 0};
    free(place);
    return finding;
}

#define OVERRUN "as by a write past the end of a local array"

static bool is_misaligned(const cJSON *fault) {
    const int64_t number = kb_json_whole(fault, "signal", 0), code = kb_json_whole(fault, "code", 0);
    return (number == SIGSEGV && code == SI_KERNEL && !kb_json_flag(fault, "any_alignment")) ||
           (number == SIGBUS && code == BUS_ADRALN);
}

/* The fault is at the stack pointer, or in the part of a frame that lies beyond the stack's end. */
static bool stack_ran_out(const cJSON *fault) {
    const int64_t from_stack = kb_json_whole(fault, "from_stack", INT64_MIN);
    return kb_json_whole(fault, "code", 0) > 0 && kb_json_whole(fault, "code", 0) != SI_KERNEL &&
           from_stack > -NEAR_STACK && from_stack < kb_json_whole(fault, "stack_used", NEAR_STACK);
}

/* NULL if the stack isn't to blame. */
static const char *stack_cause(const kb_reply *reply) {
    const cJSON *fault = reply->body;
    /* A kernel's own threads have no spare stack for the handler to run on. */
    if (!fault && strstr(reply->reason, "SIGSEGV")) {
        return " where no signal handler could run, most likely because the stack overflowed on another "
               "thread";
    }
    if (kb_json_flag(fault, "returning")) {
        return ": the stack was smashed and a return address overwritten, " OVERRUN;
    }
    if (stack_ran_out(fault)) {
        return ": the stack overflowed";
    }
    /* Assembly with wrong unwind tables can't be walked either, so this counts only for a stray access. */
    const bool stray = kb_json_get(fault, "address") && !is_misaligned(fault);
    const bool smashed = (stray && kb_json_flag(fault, "stack_damaged")) ||
                         strstr(reply->last_line, "stack smashing detected");
    return smashed ? ": the stack was smashed, " OVERRUN : NULL;
}

static char *likely_cause(const kb_reply *reply) {
    const cJSON *fault = reply->body;
    const int64_t number = kb_json_whole(fault, "signal", 0), code = kb_json_whole(fault, "code", 0);
    if (stack_cause(reply)) {
        return kb_copy(stack_cause(reply));
    }
    if (is_misaligned(fault)) {
        return kb_copy(", as an aligned load or store does at an unaligned address");
    }
    if (code == SI_KERNEL && kb_json_get(fault, "address")) {
        return kb_copy(" on a value that is no address, perhaps a pointer that was overwritten, " OVERRUN);
    }
    if (number == SIGILL) {
        return kb_copy(", perhaps on an instruction beyond the ISA that the variant declares");
    }
    if (code <= 0 || !kb_json_get(fault, "address")) {
        return kb_copy("");
    }
    return kb_format(" at address 0x%" PRIx64 ", which is near no tensor",
                     (uint64_t)kb_json_whole(fault, "address", 0));
}

kb_finding kb_diagnose_words(kb_failure_kind kind, const char *message) {
    return (kb_finding){.kind = kind,
                        .message = kb_copy(message),
                        .symptom = kb_format("%.*s", (int)strcspn(message, ":"), message)};
}

kb_failure_kind kb_diagnose_kind(const cJSON *object, kb_failure_kind fallback) {
    for (int kind = 0; kind < KB_FAILURE_KIND_COUNT; kind++) {
        if (strcmp(kb_json_string(object, "kind", ""), kb_failure_kind_name((kb_failure_kind)kind)) == 0) {
            return (kb_failure_kind)kind;
        }
    }
    return fallback;
}

kb_finding kb_diagnose_reply(const kb_placement *placement, const kb_reply *reply, const char *function) {
    if (reply->outcome == KB_REPLY_FAILED) {
        return kb_diagnose_words(kb_diagnose_kind(reply->body, KB_FAILURE_MISMATCH), reply->reason);
    }
    char *location = code_location(reply->body);
    kb_finding finding = {0};
    for (int i = 0; i < placement->count; i++) {
        if (!finding.message &&
            strcmp(kb_json_string(reply->body, "tensor", ""), placement->tensors[i].name) == 0) {
            finding =
                diagnose_access(&placement->tensors[i], &placement->windows[i].runs, reply->body, location);
        }
    }
    if (!finding.message) {
        const bool hung = reply->outcome == KB_REPLY_TIMED_OUT;
        char *cause = likely_cause(reply);
        finding.kind = hung ? KB_FAILURE_TIMEOUT : KB_FAILURE_CRASH;
        finding.message = kb_format("%s %s%s%s%s%s", function, reply->reason, cause, location,
                                    *reply->last_line ? "; it last printed: " : "", reply->last_line);
        finding.symptom = kb_format("%s %s", function, hung ? "hung" : reply->reason);
        free(cause);
    }
    free(location);
    return finding;
}
