# Files that are built into the binary, so that it works from any folder.
.PHONY: schemas

# $(eval $(call EMBED,TABLE,FILES[,SUFFIX])) is the rule for $(BUILD)/gen/TABLE.c, which defines TABLE as an array of
# kb_embedded_file. SUFFIX is cut from the files' names. The stamp notices a deleted file.
define EMBED
$(BUILD)/gen/$(1).c: scripts/embed.sh $(2) $(BUILD)/stamps/$(1)
	$$(call show,GEN)scripts/embed.sh $(1) '$(3)' $(2) >$$@

$(BUILD)/stamps/$(1): FORCE | $(TOOLCHAIN)
	$$(call stamp,$(2))
endef

# The specs that `kbench run` knows by name.
SHIPPED_CONFIGS := $(sort $(filter-out %schema.json,$(wildcard configs/*.json)))
$(eval $(call EMBED,kb_shipped_configs,$(SHIPPED_CONFIGS),.json))

# What `kbench schema` prints. `make schemas` refreshes the copy of the spec's, which editors read.
SCHEMA_FILES := configs/accept.schema.json configs/report.schema.json src/spec/spec_frame.json
$(eval $(call EMBED,kb_schema_files,$(SCHEMA_FILES),.json))

schemas: $(BUILD)/kbench
	$(BUILD)/kbench schema spec >$(BUILD)/spec.schema.json
	mv $(BUILD)/spec.schema.json configs/

# The HTML report's own files, which src/format/html.c joins into one page.
# The scripts share one scope. What runs as they load may use only the files before it.
HTML_BASICS := $(addprefix web/,dom.js units.js)
HTML_MAIN := web/main.js
HTML_SCRIPTS := $(HTML_BASICS) \
	$(filter-out $(HTML_BASICS) $(HTML_MAIN),$(sort $(wildcard web/*.js))) $(HTML_MAIN)
HTML_FILES := web/page.html $(addprefix web/,colours.css layout.css tables.css charts.css) \
	$(HTML_SCRIPTS)
$(eval $(call EMBED,kb_html_files,$(HTML_FILES)))

# What `kbench gate --init` writes.
$(eval $(call EMBED,kb_workflows,$(sort $(wildcard src/ci/*.yml)),.yml))

# What a source file after --lib may include.
$(eval $(call EMBED,kb_public_headers,kernels/kbench.h $(sort $(wildcard kernels/kbench/*.h))))

GENERATED_SOURCES += $(addprefix $(BUILD)/gen/,kb_public_headers.c kb_shipped_configs.c kb_schema_files.c kb_html_files.c \
	kb_workflows.c)

include mk/target.mk
