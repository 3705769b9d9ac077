#include "supervisor/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"

enum {
    /* A signal may be taken by another thread, and then doesn't end a poll. */
    POLL_MILLISECONDS = 100,
    PIPE_CAPACITY = 1 << 16,
    EXIT_SECONDS = 10,
    OWN_SIGNAL_SECONDS = 3,
};

static void echo(size_t *budget, char *text, size_t length) {
    if (*budget == 0) {
        return;
    }
    length = length < *budget ? length : *budget;
    text[length] = '\0';
    char *safe = kb_printable_lines(text);
    fputs(safe, stderr);
    free(safe);
    *budget -= length;
    if (*budget == 0) {
        fputc('\n', stderr);
        kb_note("the rest of what those kernels print is dropped");
    }
}

static void keep_last_line(kb_reply *reply, const char *text, size_t length) {
    while (length > 0 && (text[length - 1] == '\n' || text[length - 1] == '\r')) {
        length--;
    }
    const char *newline = memrchr(text, '\n', length), *start = newline ? newline + 1 : text;
    if (length > 0) {
        snprintf(reply->last_line, sizeof reply->last_line, "%.*s", (int)(text + length - start), start);
    }
}

/* Takes what the pipe holds. */
static void read_output(kb_process *process, kb_reply *reply) {
    char text[PIPE_CAPACITY + 1];
    ssize_t length = read(process->output_fd, text, PIPE_CAPACITY);
    if (length > 0) {
        reply->printed += length;
        keep_last_line(reply, text, (size_t)length);
        echo(process->echo_budget, text, (size_t)length);
    } else if (length == 0) {
        close(process->output_fd);
        process->output_fd = -1;
    }
}

/* Ends the whole group, and returns the worker's wait status. */
static int reap(kb_process *process) {
    int status = 0;
    kill(-process->pid, SIGKILL);
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR) {
    }
    kb_channel_close(&process->channel);
    close(process->output_fd);
    close(process->lifeline_fd);
    *process = (kb_process){0};
    return status;
}

void kb_process_kill(kb_process *process) {
    if (process->pid) {
        reap(process);
    }
}

/* Slurm and systemd end a job by signalling all of its processes, in any order. */
static bool whole_job_was_ended(int number) {
    const bool from_outside = number == SIGTERM || number == SIGINT || number == SIGHUP;
    const double deadline = kb_now_seconds() + OWN_SIGNAL_SECONDS;
    while (from_outside && !kb_interrupted() && kb_now_seconds() < deadline) {
        poll(NULL, 0, POLL_MILLISECONDS);
    }
    return from_outside && kb_interrupted();
}

static void describe_death(kb_reply *reply, int status) {
    reply->outcome = KB_REPLY_DIED;
    int number = (int)kb_json_whole(reply->body, "signal", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    if (whole_job_was_ended(number)) {
        reply->outcome = KB_REPLY_INTERRUPTED;
        snprintf(reply->reason, sizeof reply->reason, "was interrupted");
    } else if (number == SIGKILL) {
        snprintf(reply->reason, sizeof reply->reason,
                 "was killed by SIGKILL; the system may have run out of memory");
    } else if (number) {
        snprintf(reply->reason, sizeof reply->reason, "crashed with %s (%s)", kb_signal_name(number),
                 strsignal(number));
    } else {
        snprintf(reply->reason, sizeof reply->reason, "ended the process with exit(%d)", WEXITSTATUS(status));
    }
}

static void read_status(kb_process *process, kb_reply *reply) {
    const char *status = kb_json_string(reply->body, "status", "");
    for (size_t i = 0; i < KB_ANSWER_COUNT; i++) {
        if (strcmp(status, kb_answer_names[i]) == 0) {
            reply->outcome = (kb_outcome)i;
            snprintf(reply->reason, sizeof reply->reason, "%s", kb_json_string(reply->body, "reason", ""));
            return;
        }
    }
    describe_death(reply, reap(process));
    if (strcmp(status, "fault") != 0) {
        snprintf(reply->reason, sizeof reply->reason, "wrote to descriptor %d, which is the worker's own",
                 KB_PROTOCOL_FD);
    }
}

static void resume(kb_process *process) {
    if (process->paused) {
        kill(-process->pid, SIGCONT);
        process->paused = false;
    }
}

kb_reply kb_process_ask(kb_process *process, cJSON *request, double timeout_seconds) {
    kb_reply reply = {0};
    /* A failure to send shows as the end of the stream below. */
    kb_channel_send(&process->channel, request);
    cJSON_Delete(request);
    resume(process);
    const double deadline = kb_now_seconds() + timeout_seconds;
    while (!kb_channel_take(&process->channel, &reply.body)) {
        /* Read before polling: after Ctrl-Z the deadline has passed, but the answer is waiting. */
        const bool late = kb_now_seconds() > deadline;
        struct pollfd ready[] = {{process->channel.fd, POLLIN, 0}, {process->output_fd, POLLIN, 0}};
        poll(ready, KB_COUNT(ready), late ? 0 : POLL_MILLISECONDS);
        if (ready[1].revents) {
            read_output(process, &reply);
        }
        if (kb_interrupted() || (late && !ready[0].revents)) {
            reap(process);
            reply.outcome = kb_interrupted() ? KB_REPLY_INTERRUPTED : KB_REPLY_TIMED_OUT;
            snprintf(reply.reason, sizeof reply.reason,
                     kb_interrupted() ? "was interrupted" : "did not return within %.3g s", timeout_seconds);
            return reply;
        }
        if (ready[0].revents && !kb_channel_read(&process->channel)) {
            describe_death(&reply, reap(process));
            return reply;
        }
    }
    read_status(process, &reply);
    return reply;
}

void kb_process_pause(kb_process *process) {
    if (process->pid && !process->paused) {
        siginfo_t info;
        kill(-process->pid, SIGSTOP);
        /* Returns once every thread has stopped. A dead worker is left for the next request to find. */
        waitid(P_PID, (id_t)process->pid, &info, WSTOPPED | WEXITED | WNOWAIT);
        process->paused = true;
    }
}

static bool has_exited(const kb_process *process) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void kb_process_finish(kb_process *process) {
    if (!process->pid) {
        return;
    }
    shutdown(process->channel.fd, SHUT_WR);
    resume(process);
    kb_reply ignored = {0};
    const double deadline = kb_now_seconds() + EXIT_SECONDS;
    while (process->output_fd >= 0 && !kb_interrupted() && kb_now_seconds() < deadline) {
        if (poll(&(struct pollfd){process->output_fd, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0) {
            read_output(process, &ignored);
        } else if (has_exited(process)) {
            break; /* a process that a kernel started still holds the pipe */
        }
    }
    reap(process);
}
