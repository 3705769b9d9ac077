$(call template,kernels/gelu/span_tmpl.c,f32)
