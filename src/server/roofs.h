/* A worker's answer to "roofs": the limits of a device, as its plugin measures them. */
#ifndef KB_SERVER_ROOFS_H
#define KB_SERVER_ROOFS_H

#include "server/device.h"
#include "worker/protocol.h"

kb_answer kb_serve_roofs(kb_devices *devices, const cJSON *request, cJSON *reply, kb_error *error);

#endif
