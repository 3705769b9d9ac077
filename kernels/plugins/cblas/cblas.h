/* Presents any library's cblas_sgemm as a variant. */
#ifndef KB_PLUGINS_CBLAS_H
#define KB_PLUGINS_CBLAS_H

#include "kbench.h"

#define KB_CBLAS_SYMBOL "cblas_sgemm"

/* `sgemm` is what dlsym gave for that symbol. */
kb_variant kb_cblas_variant(void *sgemm);

#endif
