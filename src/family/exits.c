/* No handler runs for _exit, so a family that called it would end kbench with any status, 0 included, and no
 * report. A library's calls find the program's own definitions before libc's. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "family/guard.h"

__attribute__((visibility("default"))) void _exit(int status) {
    kb_guard_before_exit(status);
    for (;;) {
        syscall(SYS_exit_group, status);
    }
}

__attribute__((visibility("default"))) void _Exit(int status) {
    _exit(status);
}
