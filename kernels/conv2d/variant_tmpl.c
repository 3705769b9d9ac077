/* Which microkernels an ISA's variant uses. An extension has integer tiles of its own, and takes the rest
 * from its base. */
#include "depthwise.h"
#include "microkernels.h"

extern const kb_conv_tiles KB_WITH_F32_ISA(kb_conv_tiles_f32), KB_WITH_ISA(kb_conv_tiles_int8);
extern const kb_depthwise_isa KB_WITH_F32_ISA(kb_depthwise_isa);

const kb_conv_isa KB_WITH_ISA(kb_conv_isa) = {
    .floats = &KB_WITH_F32_ISA(kb_conv_tiles_f32),
#ifdef KB_HAS_int8
    .integers = &KB_WITH_ISA(kb_conv_tiles_int8),
#endif
    .epilogue = KB_WITH_F32_ISA(kb_epilogue),
    .depthwise = &KB_WITH_F32_ISA(kb_depthwise_isa),
#ifndef KB_HAS_f32
    .is_extension = true,
#endif
};
