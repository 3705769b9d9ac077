/* A worker's answer to "roofs": the limits of a device, as its plugin measures them. */
#ifndef KB_SERVER_ROOFS_H
#define KB_SERVER_ROOFS_H

#include "server/catalog.h"
#include "worker/protocol.h"

kb_answer kb_serve_roofs(const kb_catalog *catalog, const cJSON *request, cJSON *reply, kb_error *error);

#endif
