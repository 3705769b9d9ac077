/* A dying worker's last message: which signal, and where the access fell relative to the tensors. */
#ifndef KB_WORKER_FAULT_H
#define KB_WORKER_FAULT_H

#include "worker/slot.h"

/* Room for two signal frames with the largest vector state, and for loading the unwinder. */
enum {
    KB_HANDLER_STACK = 256 << 10
};

void kb_fault_install(void);
/* The slot whose variant is about to run, or NULL. */
void kb_fault_watch(const kb_slot *slot);

#endif
