# One folder of arm64 packages is both the cross compiler's sysroot and the guest's root. Its headers must come first:
# the compiler's own are from another release of glibc, and the two do not mix.
ARM64_ROOT := $(abspath $(GUEST))/arm64/root
ARM64_CC := aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT) \
	-isystem $(ARM64_ROOT)/usr/include/aarch64-linux-gnu -isystem $(ARM64_ROOT)/usr/include
# Not inside a folder named guest, where the Makefile does not look for what each object depends on.
ARM64_BUILD := $(GUEST)-arm64
ARM64_TOOLS := $(addprefix $(GUEST)/arm64/bin/,play spin)
ARM64_LIBRARIES := $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu
ARM64_PKG_CONFIG := env PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
	PKG_CONFIG_LIBDIR=$(ARM64_LIBRARIES)/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig pkg-config

$(ARM64_ROOT)/.unpacked: tests/guest/arm64/root-packages
	tests/guest/fetch root arm64 $(@D) $$(cat $<)
	@touch $@

$(GUEST)/arm64/bin/%: tests/guest/tools/%.c $(wildcard tests/guest/tools/device.*) $(ARM64_ROOT)/.unpacked
	$(call guest_link,$(ARM64_CC))

# ARM64_FLAVOUR=6.12-arm64 gives the short run another kernel.
ARM64_FLAVOUR ?= arm64
ARM64_SUITES := $(sort $(wildcard tests/guest/arm64/*.sh))
ARM64_PARTS := arm64-daemon $(ARM64_TOOLS)
arm64_boot = TRACEFS=$(ARM64_BUILD)/tracefs TOOLS='$(ARM64_TOOLS)' BUSYBOX=$(ARM64_ROOT)/bin/busybox \
	ROOT=$(ARM64_ROOT) $(call guest_boot,$1) $(2:tests/%=%)

.PHONY: arm64-daemon check-arm64-short
arm64-daemon: $(ARM64_ROOT)/.unpacked
	$(MAKE) BUILD=$(ARM64_BUILD) CC='$(ARM64_CC)' PKG_CONFIG='$(ARM64_PKG_CONFIG)' all

ifeq ($(shell uname -m),x86_64)
check-arm64: $(ARM64_PARTS) $(call guest_parts,arm64)
	@$(call arm64_boot,arm64,$(ARM64_SUITES))

# The suites that need only the emulated PMU, and so no kernel headers, sources or test modules.
check-arm64-short: $(ARM64_PARTS) $(GUEST)/$(ARM64_FLAVOUR)/vmlinuz
	@$(call arm64_boot,$(ARM64_FLAVOUR),$(filter-out tests/guest/arm64/spe%,$(ARM64_SUITES)))
else
check-arm64 check-arm64-short:
	@echo 'The arm64 guest is built by the cross compiler of an x86-64 host.'
	@echo 'guest: 0 passed, 0 failed, $(shell cat $(ARM64_SUITES) | grep -c ^test_) skipped'
endif
