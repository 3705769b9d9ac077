#include "worker/checked.h"

#include "base/json.h"
#include "base/system.h"
#include "worker/heap.h"
#include "worker/offload.h"
#include "worker/overlap.h"
#include "worker/snapshot.h"
#include "worker/thread_modes.h"

/* The outputs of the previous call, if its request had "keep". */
static kb_snapshot kept;

/* Several calls, each on the same old outputs. They stop at outputs that differ from the kept ones, and leave
 * those to the judge. */
static kb_answer call_series(kb_slot *slot, const cJSON *request, cJSON *reply, bool *stopped,
                             kb_error *error) {
    const int64_t calls = kb_json_whole(request, "calls", 1);
    const double deadline = kb_now_seconds() + kb_json_number(request, "seconds", 0);
    kb_snapshot before = kb_snapshot_take(slot);
    kb_answer status = KB_ANSWER_OK;
    int64_t made = 0;
    for (; made < calls - 1 && !*stopped && (!made || kb_now_seconds() < deadline); made++) {
        status = slot->devices
                     ? kb_offload_call(slot, reply, error)
                     : kb_slot_answer(slot, "run",
                                      kb_call_repeatedly(slot->variant->run, slot->problem, slot->state, 1),
                                      error);
        *stopped =
            status != KB_ANSWER_OK || reply->child || (kept.slot == slot && !kb_snapshot_matches(&kept));
        if (!*stopped) {
            kb_snapshot_restore(&before);
        }
    }
    kb_json_add_whole(reply, "calls", made + !*stopped);
    kb_snapshot_free(&before);
    return status;
}

static kb_answer call_probed(const kb_slot *slot, kb_vector_file vectors, bool hostile, cJSON *reply,
                             kb_error *error) {
    kb_call_findings findings = {0};
    const int code = kb_call_probed(slot, vectors, hostile, &findings);
    kb_heap_guard(false, 0);
    /* A thread may rightly take on a hostile caller's modes. */
    if (slot->watches_threads) {
        kb_reset_thread_modes(hostile ? NULL : &findings.changed);
    }
    kb_json_add_strings(reply, "changed", &findings.changed);
    cJSON_AddBoolToObject(reply, "dirty_upper", findings.dirty_upper);
    kb_strings_free(&findings.changed);
    return kb_slot_answer(slot, "run", code, error);
}

kb_answer kb_serve_call(kb_slot *slot, const kb_slot *other, kb_vector_file vectors, const cJSON *request,
                        cJSON *reply, kb_error *error) {
    kb_answer status = KB_ANSWER_OK;
    bool done = other != NULL;
    kb_heap_guard(slot->guarded, slot->fill);
    if (other) {
        status = kb_call_overlapped(slot, other, kb_json_whole(request, "calls", 1),
                                    kb_json_number(request, "seconds", 0), error);
    } else if (kb_json_whole(request, "calls", 1) > 1) {
        status = call_series(slot, request, reply, &done, error);
    }
    if (!done) {
        status = slot->devices ? kb_offload_call(slot, reply, error)
                               : call_probed(slot, vectors, kb_json_flag(request, "hostile"), reply, error);
    }
    kb_heap_guard(false, 0);
    kb_snapshot_free(&kept);
    if (kb_json_flag(request, "keep")) {
        kept = kb_snapshot_take(slot);
    }
    return status;
}
