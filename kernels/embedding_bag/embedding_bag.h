/* What the embedding_bag folder offers to the registry. */
#ifndef KB_EMBEDDING_BAG_H
#define KB_EMBEDDING_BAG_H

#include "kbench/family.h"

extern const kb_family kb_embedding_bag_family;
extern const kb_plugin kb_embedding_bag_kernels;

#endif
