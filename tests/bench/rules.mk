# make bench ROWS=stream runs one row. tests/bench/README.md has the other variables.
ROWS ?=

.PHONY: bench
bench: $(TRACEFS) $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
	TRACEFS=$(abspath $(TRACEFS)) TOOLS=$(abspath $(BUILD)/tests/tools) tests/bench/run $(ROWS)
