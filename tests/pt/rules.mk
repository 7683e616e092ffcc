PT_TOOLS := $(addprefix $(BUILD)/tests/pt/,pack-log log-to-pt random-pt)

$(PT_TOOLS): $(BUILD)/%: %.c $(wildcard tests/pt/*.h)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(if $(LIBIPT),-DWITH_LIBIPT) -I. -std=gnu11 $(WARNINGS) -O2 -g -o $@ $(filter %.c,$^) \
		$(if $(LIBIPT),-lipt)

$(BUILD)/tests/pt/pack-log: tests/guest/pt-truth/classify.c
$(BUILD)/tests/pt/log-to-pt: $(addprefix tests/pt/,cpu.c recording.c)
$(BUILD)/tests/pt/random-pt: $(addprefix tests/pt/,cpu.c recording.c program.c walk.c)

mount-tests bench-tools: $(PT_TOOLS)

$(BUILD)/tests/pt/print-moves: %: %.o $(filter-out $(BUILD)/fs/main.o,$(OBJECTS))
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

mount-tests: $(BUILD)/tests/pt/print-moves
