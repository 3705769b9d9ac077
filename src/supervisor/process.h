/* The supervisor's handle on one worker process. */
#ifndef KB_SUPERVISOR_PROCESS_H
#define KB_SUPERVISOR_PROCESS_H

#include "base/system.h"
#include "base/text.h"
#include "protocol/protocol.h"

typedef enum kb_outcome {
    KB_REPLY_OK = KB_ANSWER_OK,
    KB_REPLY_SKIP = KB_ANSWER_SKIP,
    KB_REPLY_FAILED = KB_ANSWER_FAILED,
    KB_REPLY_ERROR = KB_ANSWER_ERROR,
    KB_REPLY_DIED,
    KB_REPLY_TIMED_OUT,
    KB_REPLY_INTERRUPTED,
} kb_outcome;

typedef struct kb_reply {
    kb_outcome outcome;
    cJSON *body;         /* the answer, or a dying worker's fault record; or NULL */
    char reason[1024];   /* for every outcome but OK: "it was killed by SIGKILL" */
    int64_t printed;     /* bytes written to standard output and error meanwhile */
    char last_line[160]; /* of those */
} kb_reply;

typedef struct kb_launch {
    const kb_strings *command; /* ends in a kbench binary */
    int threads;
    kb_cpu_list cpus; /* none: wherever the supervisor may run */
    bool timed;       /* otherwise its idle threads sleep at once */
    int memory_fd;
    size_t *echo_budget; /* how much more of what it prints is passed on to standard error */
} kb_launch;

typedef struct kb_process {
    pid_t pid; /* also its process group; 0 when there is no process */
    kb_channel channel;
    int output_fd;
    int lifeline_fd; /* when this closes, the system kills the group */
    size_t *echo_budget;
    int64_t most_bytes; /* of its own memory, past which it is killed and the reply is `skip`; or 0 */
    bool paused;
    bool confined; /* to `cpu` alone, since it started */
    int cpu;
} kb_process;

bool kb_process_start(kb_process *process, const kb_launch *launch, kb_error *error);

/* Sends a request, which it frees, and waits. After DIED, TIMED_OUT or INTERRUPTED the process is gone. */
kb_reply kb_process_ask(kb_process *process, cJSON *request, double timeout_seconds);

/* Stops all of its threads until the next request, so that none spins while another worker runs. */
void kb_process_pause(kb_process *process);
void kb_process_kill(kb_process *process);
/* Lets it exit by itself first. */
void kb_process_finish(kb_process *process);

#endif
