$(call template,kernels/post_ops/epilogue_tmpl.c,f32)
