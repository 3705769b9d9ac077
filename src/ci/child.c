#include "ci/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/system.h"
#include "family/process.h"

/* For a build to delete what it had half written. */
static const double GRACE_SECONDS = 3;

int kb_memory_file(void) {
    return memfd_create("kbench", MFD_CLOEXEC);
}

char *kb_descriptor_path(int file) {
    return kb_format("/dev/fd/%d", file);
}

char *kb_memory_file_take(int file) {
    char *path = kb_descriptor_path(file), *text = kb_file_read(path, &(size_t){0});
    free(path);
    close(file);
    return text ? text : kb_copy("");
}

bool kb_still_wanted(kb_error *error) {
    return !kb_interrupted() || KB_FAIL(error, KB_EXIT_SIGNAL + kb_interrupted(), "interrupted");
}

static kb_exit execute(const kb_child *child, kb_error *error) {
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (!child->folder || chdir(child->folder) == 0) {
        execvp(child->words[0], (char *const *)child->words);
    }
    kb_error_set(error, KB_EXIT_USAGE, "can't run %s: %s", child->words[0], strerror(errno));
    return error->exit;
}

static _Noreturn void live(const kb_child *child, int output, int errors, kb_error *error) {
    prctl(PR_SET_PDEATHSIG, child->stopping == KB_STOP_NEVER ? 0 : SIGTERM);
    if (child->stopping != KB_STOP_CHILD) {
        setpgid(0, 0);
    }
    if (!child->shown) {
        dup2(output, STDOUT_FILENO);
        dup2(child->merged ? output : errors, STDERR_FILENO);
    }
    kb_exit exit = child->task ? child->task(child->context, error) : execute(child, error);
    if (kb_family_fault()) {
        *error = *kb_family_fault();
        exit = error->exit;
    }
    fflush(stdout);
    _exit((int)exit);
}

static void end_group(pid_t group, double deadline) {
    while (kill(-group, 0) == 0 && kb_now_seconds() < deadline) {
        usleep(10000);
    }
    kill(-group, SIGKILL);
}

/* Asleep but for signals, so as not to disturb a race. */
static int await(pid_t pid, kb_stopping stopping) {
    sigset_t ended, before;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &ended, &before);
    int status = 0;
    double deadline = 0;
    for (pid_t found = 0; found == 0;) {
        if (kb_interrupted() && stopping != KB_STOP_NEVER && deadline == 0) {
            kill(stopping == KB_STOP_GROUP ? -pid : pid, kb_interrupted());
            deadline = kb_now_seconds() + GRACE_SECONDS;
        }
        if (stopping == KB_STOP_GROUP && deadline > 0 && kb_now_seconds() > deadline) {
            kill(-pid, SIGKILL);
        }
        if ((found = waitpid(pid, &status, WNOHANG)) == 0) {
            sigtimedwait(&ended, NULL, &(struct timespec){.tv_sec = 1});
        }
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (stopping == KB_STOP_GROUP && deadline > 0) {
        end_group(pid, deadline);
    }
    return status;
}

kb_exit kb_child_run(kb_child *child, kb_error *error) {
    kb_error *theirs = mmap(NULL, sizeof *theirs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    kb_must(theirs == MAP_FAILED ? NULL : theirs);
    const int output = kb_memory_file(), errors = kb_memory_file();
    /* An inherited SIG_IGN would discard the exit status. */
    signal(SIGCHLD, SIG_DFL);
    fflush(stdout);
    const pid_t pid = output < 0 || errors < 0 ? -1 : fork();
    if (pid == 0) {
        live(child, output, errors, theirs);
    }
    if (pid < 0) {
        kb_error_set(error, KB_EXIT_MACHINE, "can't start a process: %s", strerror(errno));
    } else {
        /* Either process may come first. */
        setpgid(pid, child->stopping == KB_STOP_CHILD ? getpgrp() : pid);
        const int status = await(pid, child->stopping);
        *error = *theirs;
        error->exit = (kb_exit)WEXITSTATUS(status);
        if (WIFSIGNALED(status)) {
            kb_error_set(error, KB_EXIT_MACHINE, "%s was ended by %s", child->task ? "a race" : *child->words,
                         kb_signal_name(WTERMSIG(status)));
        }
    }
    munmap(theirs, sizeof *theirs);
    child->output = kb_memory_file_take(output);
    child->errors = kb_memory_file_take(errors);
    if (child->stopping != KB_STOP_NEVER) {
        kb_still_wanted(error);
    }
    return error->exit;
}

void kb_child_free(kb_child *child) {
    free(child->output);
    free(child->errors);
}
