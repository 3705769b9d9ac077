#include "worker/second_thread.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "worker/fault.h"

enum {
    /* Where the first thread's stack has no limit, glibc would give this one 2 MiB. */
    UNLIMITED_STACK = 1 << 30,
    /* As Linux leaves below the first thread's, so that a large frame doesn't jump it. */
    STACK_GUARD = 1 << 20,
    /* Thread-local variables come out of a thread's stack. */
    THREAD_LOCAL_ROOM = 1 << 20,
};

static pthread_t thread;
static sem_t given, done;
static void (*next_task)(void *);
static void *next_argument;

static void *serve(void *unused) {
    static _Alignas(64) char handler_stack[KB_HANDLER_STACK];
    stack_t before;
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, &before);
    for (;;) {
        while (sem_wait(&given) != 0) {
        }
        if (!next_task) {
            break;
        }
        next_task(next_argument);
        sem_post(&done);
    }
    /* ASan unmaps whichever one a thread ends with. */
    sigaltstack(&before, NULL);
    return unused;
}

static void do_nothing(void *unused) {
    (void)unused;
}

bool kb_second_thread_start(kb_error *error) {
    sem_init(&given, 0, 0);
    sem_init(&done, 0, 0);
    struct rlimit stack;
    getrlimit(RLIMIT_STACK, &stack);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes,
                              THREAD_LOCAL_ROOM +
                                  (stack.rlim_cur == RLIM_INFINITY ? UNLIMITED_STACK : stack.rlim_cur));
    pthread_attr_setguardsize(&attributes, STACK_GUARD);
    const int failure = pthread_create(&thread, &attributes, serve, NULL);
    pthread_attr_destroy(&attributes);
    if (failure) {
        return KB_FAIL(error, KB_EXIT_MACHINE, "the worker can't start a thread: %s", strerror(failure));
    }
    /* Starting may take a lock, which a call that is stopped midway could hold. */
    kb_second_thread_give(do_nothing, NULL);
    return kb_second_thread_wait(NULL);
}

void kb_second_thread_end(void) {
    kb_second_thread_give(NULL, NULL);
    pthread_join(thread, NULL);
}

void kb_second_thread_give(void (*task)(void *), void *argument) {
    next_task = task;
    next_argument = argument;
    sem_post(&given);
}

bool kb_second_thread_wait(const struct timespec *until) {
    while (!until && sem_wait(&done) != 0) {
    }
    return !until || sem_timedwait(&done, until) == 0;
}
