# Small programs through which tests reach code that the command line can't.
TEST_TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tools/%,$(wildcard tests/tools/*.c))
TEST_PREREQUISITES += $(TEST_TOOLS)

# Expanded late, because other files still add to OBJECTS.
.SECONDEXPANSION:
$(TEST_TOOLS): $(BUILD)/tools/%: $(BUILD)/obj/tests/tools/%.o $$(LIBRARY_OBJECTS)
	$(call show,LINK)$(LINK) -o $@ $^ $(KB_LDLIBS) $(LDLIBS)

-include $(TEST_TOOLS:$(BUILD)/tools/%=$(BUILD)/obj/tests/tools/%.d)
