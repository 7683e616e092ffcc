PT_TOOLS := $(BUILD)/tests/pt/pack-log $(BUILD)/tests/pt/log-to-pt
PT_MODEL := tests/pt/cpu.c tests/pt/recording.c

$(PT_TOOLS): $(BUILD)/%: %.c $(PT_MODEL) tests/guest/pt-truth/classify.c $(wildcard tests/pt/*.h)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -I. -std=gnu11 $(WARNINGS) -O2 -g -o $@ $(filter %.c,$^)
