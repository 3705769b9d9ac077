#include "supervisor/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"

/* Starting a worker: by exec, since libgomp doesn't survive a bare fork. */

/* Libraries read these once, when they load. */
static const char *const thread_variables[] = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS",
                                               "BLIS_NUM_THREADS", "MKL_NUM_THREADS"};

/* Each of these would override the case's thread count or its CPUs. */
static const char *const dropped_variables[] = {"OMP_PROC_BIND",
                                                "OMP_PLACES",
                                                "OMP_THREAD_LIMIT",
                                                "OMP_DYNAMIC",
                                                "GOMP_CPU_AFFINITY",
                                                "KMP_AFFINITY",
                                                "MKL_DOMAIN_NUM_THREADS",
                                                "BLIS_JC_NT",
                                                "BLIS_PC_NT",
                                                "BLIS_IC_NT",
                                                "BLIS_JR_NT",
                                                "BLIS_IR_NT"};

static bool sets_one_of(const char *setting, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strncmp(setting, names[i], strlen(names[i])) == 0 && setting[strlen(names[i])] == '=') {
            return true;
        }
    }
    return false;
}

static kb_strings environment_for(const kb_launch *launch) {
    kb_strings settings = {0};
    for (char **setting = environ; *setting; setting++) {
        if (!sets_one_of(*setting, thread_variables, KB_COUNT(thread_variables)) &&
            !sets_one_of(*setting, dropped_variables, KB_COUNT(dropped_variables))) {
            kb_strings_add(&settings, *setting);
        }
    }
    for (size_t i = 0; i < KB_COUNT(thread_variables); i++) {
        KB_APPEND(settings.items, settings.count, kb_format("%s=%d", thread_variables[i], launch->threads));
    }
    /* Spinning only takes the CPU from the judge, and is ruinous on a busy machine. */
    if (!launch->timed && !getenv("OMP_WAIT_POLICY")) {
        kb_strings_add(&settings, "OMP_WAIT_POLICY=passive");
    }
    kb_strings_add(&settings, NULL);
    return settings;
}

static kb_strings arguments_for(const kb_strings *command) {
    kb_strings arguments = {0};
    for (size_t i = 0; i < command->count; i++) {
        kb_strings_add(&arguments, command->items[i]);
    }
    kb_strings_add(&arguments, "worker");
    kb_strings_add(&arguments, NULL);
    return arguments;
}

/* Returns 0 or an errno. */
static int spawn(pid_t *pid, const kb_launch *launch, int socket, int output, int lifeline) {
    /* Copied above the numbers that they will take, so that no dup2 overwrites another's source. */
    const int sources[] = {output, output, socket, launch->memory_fd, lifeline};
    const int targets[] = {STDOUT_FILENO, STDERR_FILENO, KB_PROTOCOL_FD, KB_MEMORY_FD, KB_LIFELINE_FD};
    int copies[KB_COUNT(sources)], failure = 0;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (size_t i = 0; i < KB_COUNT(sources); i++) {
        copies[i] = fcntl(sources[i], F_DUPFD_CLOEXEC, KB_LIFELINE_FD + 1);
        failure = copies[i] < 0 ? errno : failure;
        posix_spawn_file_actions_adddup2(&actions, copies[i], targets[i]);
    }
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    /* In a group of its own, it can be paused whole, and Ctrl-C reaches only the supervisor. */
    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);

    kb_strings arguments = arguments_for(launch->command), settings = environment_for(launch);
    if (!failure) {
        failure =
            posix_spawnp(pid, arguments.items[0], &actions, &attributes, arguments.items, settings.items);
    }
    kb_strings_free(&settings);
    kb_strings_free(&arguments);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    for (size_t i = 0; i < KB_COUNT(copies); i++) {
        close(copies[i]);
    }
    return failure;
}

/* Has the system kill the group once the pipe's other end closes, however the supervisor ends. The worker's
 * own PR_SET_PDEATHSIG misses a worker under a wrapper that forks, and the processes that a kernel starts. */
static void arm_lifeline(int read_end, pid_t group) {
    fcntl(read_end, F_SETOWN, -group);
    fcntl(read_end, F_SETSIG, SIGKILL);
    fcntl(read_end, F_SETFL, O_ASYNC);
}

bool kb_process_start(kb_process *process, const kb_launch *launch, kb_error *error) {
    int sockets[2] = {-1, -1}, output[2] = {-1, -1}, lifeline[2] = {-1, -1};
    pid_t pid = 0;
    const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                           pipe2(output, O_CLOEXEC) == 0 && pipe2(lifeline, O_CLOEXEC) == 0;
    int failure = connected ? 0 : errno;
    if (!failure) {
        /* The worker inherits its CPUs, so that libraries see them from their first instruction. */
        kb_cpu_list own = kb_cpus_allowed();
        kb_cpus_confine(0, launch->cpus.count ? launch->cpus : own);
        failure = spawn(&pid, launch, sockets[1], output[1], lifeline[0]);
        kb_cpus_confine(0, own);
        free(own.items);
    }
    if (!failure) {
        arm_lifeline(lifeline[0], pid);
    }
    close(lifeline[0]);
    close(sockets[1]);
    close(output[1]);
    if (failure) {
        close(sockets[0]);
        close(output[0]);
        close(lifeline[1]);
        bool bad_command = failure == ENOENT || failure == EACCES || failure == ENOEXEC || failure == ENOTDIR;
        return KB_FAIL(error, bad_command ? KB_EXIT_USAGE : KB_EXIT_MACHINE, "can't start %s: %s",
                       launch->command->items[0], strerror(failure));
    }
    *process = (kb_process){.pid = pid,
                            .channel = {.fd = sockets[0]},
                            .output_fd = output[0],
                            .lifeline_fd = lifeline[1],
                            .echo_budget = launch->echo_budget};
    return true;
}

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

static bool has_outgrown(const kb_process *process) {
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", (int)process->pid);
    return process->most_bytes &&
           1024 * kb_sysfile_number(folder, "status", "RssAnon", 0) > process->most_bytes;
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
        if (!ready[0].revents && has_outgrown(process)) {
            reap(process);
            reply.outcome = KB_REPLY_SKIP;
            snprintf(reply.reason, sizeof reply.reason, KB_HUGE_REFUSAL);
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
