FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
FUZZ_PROGRAMS := $(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/%)
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_SECONDS ?= 600

$(FUZZ_PROGRAMS): $(BUILD)/tests/fuzz/%: $(BUILD)/tests/fuzz/targets/%.o \
		$(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/fuzz/*.c) tests/pt/recording.c) $(filter-out $(BUILD)/fs/main.o,$(OBJECTS))
	$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(ALL_LDFLAGS) -o $@ $^ $(LIBS) \
		-Wl,--wrap=user_open,--wrap=perf_open,--wrap=pfm_visit

.PHONY: fuzz check-fuzz fuzz-build fuzz-programs
fuzz-programs: $(FUZZ_PROGRAMS) $(BUILD)/tests/tools/forge-recording $(BUILD)/tests/pt/random-pt

fuzz-build:
	$(MAKE) -j$(JOBS) CC=clang CFLAGS='-O1 -g' SANITIZE=fuzzer-no-link,address,undefined BUILD=$(FUZZ_BUILD) \
		fuzz-programs

# ONLY=control picks a target; SEED=N gives other inputs.
FUZZ_EACH = printf '%s\n' $(or $(ONLY),$(FUZZ_TARGETS)) | xargs -P $(JOBS) -I {} tests/fuzz/run $(FUZZ_BUILD) {}

check-fuzz: fuzz-build
	$(FUZZ_EACH) -seed=$(or $(SEED),1) -runs=1500

# What it learns is kept for the next time.
fuzz: export CORPUS ?= $(FUZZ_BUILD)/corpus
fuzz: fuzz-build
	$(FUZZ_EACH) -max_total_time=$(FUZZ_SECONDS)
