/* kbench worker: started by the other commands, never by hand. */
#include <sys/stat.h>

#include "cli/command.h"
#include "protocol/protocol.h"
#include "worker/worker.h"

static kb_exit worker(kb_options *options, kb_error *error) {
    (void)options;
    struct stat socket;
    if (fstat(KB_PROTOCOL_FD, &socket) == 0 && S_ISSOCK(socket.st_mode)) {
        kb_worker_main();
    }
    kb_error_set(error, KB_EXIT_USAGE,
                 "a worker is started by `kbench run`, `check` or `ab`, with a socket as descriptor %d",
                 KB_PROTOCOL_FD);
    return error->exit;
}

const kb_command kb_command_worker = {
    .name = "worker",
    .usage = "Usage: kbench worker\n\nRuns kernels for the `kbench run`, `check` or `ab` that started it.\n",
    .run = worker,
};
