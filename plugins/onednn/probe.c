/* Compiles only against a oneDNN that the plugin supports. `make plugins` tries it first. */
#include <dnnl.h>

_Static_assert(DNNL_VERSION_MAJOR == 3 || (DNNL_VERSION_MAJOR == 2 && DNNL_VERSION_MINOR >= 6),
               "oneDNN 2.6 or 3.x");
