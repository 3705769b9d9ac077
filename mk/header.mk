# A family's problem struct is written in kernels/NAME/problem.h. Plugins may copy kernels/kbench.h alone, so it can't
# include those files: `make header` pastes them in, and no build starts while it differs from them.
.PHONY: header header-is-current

PRINT_HEADER = { sed "/^.. The families' problems/q" kernels/kbench.h; \
	for file in $(sort $(wildcard kernels/*/problem.h)); do printf '\n/* From %s */\n\n' $$file; cat $$file; done; \
	echo; sed -n "/^.. End of the families' problems/,\$$p" kernels/kbench.h; }

header:
	@text=$$($(PRINT_HEADER)) && printf '%s\n' "$$text" >kernels/kbench.h

$(TOOLCHAIN): | header-is-current
header-is-current:
	@$(PRINT_HEADER) | cmp -s - kernels/kbench.h || \
		{ echo 'kernels/kbench.h differs from kernels/*/problem.h. `make header` copies them into it' >&2; exit 1; }
