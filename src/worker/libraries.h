/* The identity of the code that this process has loaded. */
#ifndef KB_WORKER_LIBRARIES_H
#define KB_WORKER_LIBRARIES_H

#include <cjson/cJSON.h>

/* The program and each shared library: "path", and "build_id" or else a "hash" of its code. */
cJSON *kb_loaded_libraries(void);

#endif
