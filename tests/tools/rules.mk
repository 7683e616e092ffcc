TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

# These are what gets measured, so they keep their frame pointers and never carry a sanitizer's runtime.
$(TOOLS): $(BUILD)/%: %.c $(wildcard tests/tools/*.h)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -I. -std=gnu11 -pthread $(WARNINGS) -O1 -g -fno-omit-frame-pointer -fPIE -pie -o $@ $< $(TOOL_LIBS)

$(BUILD)/tests/tools/forge-recording: TOOL_LIBS = -lzstd
$(BUILD)/tests/tools/mirror-fs: TOOL_LIBS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags --libs fuse3))
