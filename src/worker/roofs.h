/* A worker's answer to "roofs": the limits of a device, as its plugin measures them. */
#ifndef KB_WORKER_ROOFS_H
#define KB_WORKER_ROOFS_H

#include "protocol/protocol.h"
#include "worker/device.h"

kb_answer kb_serve_roofs(kb_devices *devices, const cJSON *request, cJSON *reply, kb_error *error);

#endif
