/* A dying worker's last message: which signal, and where the access fell relative to the tensors. */
#ifndef KB_SERVER_FAULT_H
#define KB_SERVER_FAULT_H

#include "server/slot.h"

void kb_fault_install(void);
/* The slot whose variant is about to run, or NULL. */
void kb_fault_watch(const kb_slot *slot);

#endif
