/* The devices that a run computes on. */
#ifndef KB_RUN_DEVICES_H
#define KB_RUN_DEVICES_H

#include "supervisor/pool.h"

/* --device must have had a library to apply to. */
bool kb_validate_device_choice(const kb_pool *pool, kb_error *error);
/* Adds "devices" to a report's "machine", if any variant has one. */
void kb_add_machine_devices(const kb_pool *pool, cJSON *machine);

#endif
