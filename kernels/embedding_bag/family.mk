$(call template,kernels/embedding_bag/sums_tmpl.c,f32)
