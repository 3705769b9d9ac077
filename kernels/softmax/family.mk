$(call template,kernels/softmax/passes_tmpl.c,f32)
