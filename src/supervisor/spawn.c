/* Starting a worker: by exec, since libgomp doesn't survive a bare fork. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "supervisor/process.h"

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
