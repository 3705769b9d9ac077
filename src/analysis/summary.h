/* What each ISA buys on one machine, worked out from a report alone. */
#ifndef KB_ANALYSIS_SUMMARY_H
#define KB_ANALYSIS_SUMMARY_H

#include "model/result.h"

/* NULL for a report without times. A gain is "over", "ratio", "low", "high" and "standing" (workloads.h).
 *
 *   "machine"              with its generation and cores
 *   "isas"                 the machine's, from the lowest
 *   "rows": [{             one for each workload
 *       "section", "title", "name", "cases", "from_memory",
 *       "best", "speed", "unit", "of_limit",   of the lowest ISA that ties with the fastest
 *       "steps": [{"isa", "on_ladder", a gain over the fastest before it on the ladder, and as "net" one
 *                  over the fastest on any branch below it; or "trouble"}],
 *       "peers": [{"variant", "speed", a gain over the best, "remark"; or "trouble"}]}]
 *   "devices"              the name of each peer's that has one
 *   "losses": [{"variant", "beaten_by", "ratio", "workload", "case"}], each ISA's worst first
 *   "sentences": [{"isa", "text"}] */
cJSON *kb_summary_json(const kb_report *report);

/* Adds "sentences" to the rest. */
void kb_summary_add_sentences(cJSON *summary, const kb_report *report);

/* Whether it times the survey, or specs of more than one family, and so is shown with its summary. */
bool kb_report_has_summary(const kb_report *report);
/* The name may be NULL. */
bool kb_spec_is_survey(const char *name);

/* The allowance that marks a peer's result in the survey. */
#define KB_PEER_NAN "handles NaN or infinity differently from the reference"

/* "Intel Xeon Processor @ 2.60GHz (Ice Lake)", allocated. */
char *kb_machine_title(const cJSON *machine);
/* Adds the messages of machine.noise. */
void kb_noise_sentences(const cJSON *machine, kb_strings *sentences);

#endif
