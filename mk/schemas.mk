# Builds in what `kbench schema` prints. `make schemas` refreshes the copy of the spec's, which editors read.
.PHONY: schemas

SCHEMA_FILES := configs/accept.schema.json configs/report.schema.json src/spec/spec_frame.json
GENERATED_SOURCES += $(BUILD)/gen/kb_schema_files.c

$(eval $(call EMBED,kb_schema_files,$(SCHEMA_FILES),.json))

schemas: $(BUILD)/kbench
	$(BUILD)/kbench schema spec >$(BUILD)/spec.schema.json
	mv $(BUILD)/spec.schema.json configs/
