# `make plugins` builds $(BUILD)/plugins/NAME.so. DNNL_PREFIX names a oneDNN outside the compiler's paths.
.PHONY: plugins
TEST_PREREQUISITES += plugins

# A library that was built with a sanitizer loads only into a kbench that has the same one.
SHARED = $(CC) -std=c11 -D_GNU_SOURCE -Ikernels -iquote . $(WARNINGS) $(ALIGNMENT) $(CPPFLAGS) \
	$(filter-out -fsanitize% -fno-sanitize%,$(CFLAGS) $(LDFLAGS)) -shared -fPIC -Wl,--build-id

ifdef DNNL_PREFIX
DNNL_FOLDERS := $(wildcard $(addprefix $(abspath $(DNNL_PREFIX))/,lib lib64))
DNNL_FLAGS := -isystem $(DNNL_PREFIX)/include $(foreach folder,$(DNNL_FOLDERS),-L$(folder) -Wl,-rpath,$(folder))
endif

# Without the test for its header, a mistyped DNNL_PREFIX would quietly give the system's oneDNN.
FINDS_ONEDNN = $(if $(DNNL_PREFIX),test -e $(DNNL_PREFIX)/include/dnnl.h &&) \
	$(SHARED) $(DNNL_FLAGS) -w -o /dev/null -x c plugins/onednn/compat.h -ldnnl 2>/dev/null

plugins: $(BUILD)/plugins/example.so $(BUILD)/plugins/rmsnorm.so $(BUILD)/plugins/onednn.so

$(BUILD)/plugins/example.so: plugins/example/example.c kernels/kbench.h $(TOOLCHAIN)
	$(call show,CC)$(SHARED) -o $@ $<

$(BUILD)/plugins/rmsnorm.so: plugins/rmsnorm/rmsnorm.c kernels/kbench.h $(wildcard kernels/kbench/*.h) $(TOOLCHAIN)
	$(call show,CC)$(SHARED) -o $@ $< -lm

$(BUILD)/stamps/onednn: FORCE
	$(call stamp,$(DNNL_FLAGS))

$(BUILD)/plugins/onednn.so: $(wildcard plugins/onednn/* kernels/kbench/*.h) kernels/kbench.h $(BUILD)/stamps/onednn $(TOOLCHAIN)
	$(if $(shell $(FINDS_ONEDNN) && echo found),\
		$(call show,CC)$(SHARED) -fvisibility=hidden $(DNNL_FLAGS) -o $@ $(filter %.c,$^) -ldnnl,\
		@rm -f $@; echo "The onednn plugin is left out: found no oneDNN 2.6 or 3.x$(if $(DNNL_PREFIX), in $(DNNL_PREFIX))" \
			"(install libdnnl-dev, or set DNNL_PREFIX)")
