/* kbench worker: started by the other commands, never by hand. */
#include <sys/stat.h>

#include "cli/commands.h"
#include "protocol/protocol.h"
#include "worker/worker.h"

kb_exit kb_command_worker(int argc, char **argv, kb_error *error) {
    (void)argc, (void)argv;
    struct stat socket;
    if (fstat(KB_PROTOCOL_FD, &socket) == 0 && S_ISSOCK(socket.st_mode)) {
        kb_serve();
    }
    kb_error_set(error, KB_EXIT_USAGE,
                 "a worker is started by `kbench run`, `check` or `ab`, with a socket as descriptor %d",
                 KB_PROTOCOL_FD);
    return error->exit;
}
