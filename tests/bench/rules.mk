# make bench ROWS=stream runs one row. tests/bench/README.md has the other variables.
ROWS ?=
BENCH_BUILD := $(BUILD)/tests/bench/tools
BENCH_TOOLS := $(addprefix $(BENCH_BUILD)/,bare-fuse reread tracefs-memory-pt $(if $(LIBIPT),pt-truth))

$(BENCH_BUILD)/bare-fuse $(BENCH_BUILD)/reread: %: %.o
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(BENCH_BUILD)/tracefs-memory-pt: $(BENCH_BUILD)/memory-pt.o $(OBJECTS)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -Wl,--wrap=perf_open,--wrap=mmap,--wrap=munmap -o $@ $^ $(LIBS)

$(BENCH_BUILD)/pt-truth: $(wildcard tests/guest/pt-truth/*)
	$(call guest_link,$(CC)) -lipt

.PHONY: bench bench-tools
bench-tools: $(TRACEFS) $(BENCH_TOOLS) $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

bench: bench-tools
	TRACEFS=$(abspath $(TRACEFS)) TOOLS=$(abspath $(BUILD)/tests/tools):$(abspath $(BENCH_BUILD)):$(abspath $(BUILD)/tests/pt) \
		tests/bench/run $(ROWS)
