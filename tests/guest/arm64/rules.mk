# One folder of arm64 packages is both the cross compiler's sysroot and the guest's root. Its headers must come first:
# the compiler's own are from another release of glibc, and the two do not mix.
ARM64_ROOT := $(abspath $(GUEST))/arm64/root
ARM64_CC := aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT) \
	-isystem $(ARM64_ROOT)/usr/include/aarch64-linux-gnu -isystem $(ARM64_ROOT)/usr/include
ARM64_TOOLS := $(addprefix $(GUEST)/arm64/bin/,play spin)
ARM64_LIBRARIES := $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu
ARM64_PKG_CONFIG := env PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
	PKG_CONFIG_LIBDIR=$(ARM64_LIBRARIES)/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig pkg-config

$(ARM64_ROOT)/.unpacked: tests/guest/arm64/root-packages
	tests/guest/fetch root arm64 $(@D) $$(cat $<)
	@touch $@

$(GUEST)/arm64/bin/%: tests/guest/tools/%.c $(wildcard tests/guest/tools/device.*) $(ARM64_ROOT)/.unpacked
	$(call guest_link,$(ARM64_CC))

check-arm64: $(ARM64_TOOLS) $(call guest_parts,arm64)
	$(MAKE) BUILD=$(GUEST)/arm64/build CC='$(ARM64_CC)' PKG_CONFIG='$(ARM64_PKG_CONFIG)' all
	@TRACEFS=$(GUEST)/arm64/build/tracefs TOOLS='$(ARM64_TOOLS)' BUSYBOX=$(ARM64_ROOT)/bin/busybox ROOT=$(ARM64_ROOT) \
		$(call guest_boot,arm64) $(patsubst tests/%,%,$(sort $(wildcard tests/guest/arm64/*.sh)))
