VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

# SANITIZE=address,undefined builds everything, tests too, with those sanitizers. Give it its own BUILD.
SANITIZE ?=
# The checks set WERROR=-Werror; a user's newer compiler must not break a plain build.
WERROR ?=

PACKAGES := fuse3 liburing libelf libdw libtraceevent libarchive libzstd liblzma zlib
# Decoding PT needs libipt and Zydis. Neither has a .pc file, and libipt exists only for x86. Without them the PT tables
# say what they lack.
WITH_LIBIPT ?= $(shell $(CC) $(CPPFLAGS) -include intel-pt.h -include Zydis/Zydis.h -E -x c /dev/null >/dev/null 2>&1 \
	&& echo 1 || echo 0)
LIBIPT := $(filter 1,$(WITH_LIBIPT))
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wstrict-prototypes \
	-Wmissing-prototypes -Wpointer-arith $(WERROR)
HARDENING := -fstack-protector-strong -fstack-clash-protection -fPIE $(if $(SANITIZE),,-D_FORTIFY_SOURCE=2)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)

ALL_CPPFLAGS = -D_GNU_SOURCE -DTRACEFS_VERSION='"$(VERSION)"' $(if $(LIBIPT),-DWITH_LIBIPT) -Iinclude -I. \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(PACKAGES))) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(HARDENING) $(SANITIZERS) $(CFLAGS)
ALL_LDFLAGS = -pie -Wl,-z,relro,-z,now -Wl,--as-needed $(LDFLAGS)
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lpfm -liberty $(if $(LIBIPT),-lipt -lZydis) -lm

SOURCES := $(wildcard fs/*.c backend/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all clean
all: $(BUILD)/tracefs

$(BUILD)/tracefs: $(OBJECTS)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

include $(wildcard contrib/rules.mk tests/rules.mk tests/*/rules.mk)
-include $(shell find $(BUILD) -name '*.d' -not -path '*/guest/*' -type f 2>/dev/null)
