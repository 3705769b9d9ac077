# `make gate-quality`: a benchmark of how often `kbench ab` is wrong. It wants the machine to itself.
.PHONY: gate-quality

GATE_TOOLS := $(BUILD)/bench/kbench-slowed $(BUILD)/bench/bursts
# So that they can't rot unseen.
TEST_PREREQUISITES += $(GATE_TOOLS)

$(BUILD)/bench/kbench-slowed: $(BUILD)/obj/tests/bench/extra_work.o $(BUILD)/kbench
	$(call show,LINK)$(LINK) -Wl,--wrap=kb_builtin_kernels -o $@ $(OBJECTS) $< $(KB_LDLIBS) $(LDLIBS)

$(BUILD)/bench/bursts: $(BUILD)/obj/tests/bench/bursts.o
	$(call show,LINK)$(LINK) -o $@ $<

gate-quality: $(BUILD)/kbench $(GATE_TOOLS)
	scripts/gate-quality.sh $(BUILD)

-include $(wildcard $(BUILD)/obj/tests/bench/*.d)
