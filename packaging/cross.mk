# Included by the Makefile. `make TRIPLET` builds for another machine, in BUILD/TRIPLET.

CROSS_TARGETS := aarch64-linux-gnu arm-linux-gnueabihf
SYSROOTS ?= $(BUILD)/sysroots
aarch64-linux-gnu_DEBIAN := arm64
arm-linux-gnueabihf_DEBIAN := armhf

.PHONY: $(CROSS_TARGETS)

# Level Zero's headers suit every machine, but Debian packages them only for x86-64.
$(SYSROOTS)/%/ready:
	rm -rf $(@D)
	scripts/make-sysroot $(@D) $($*_DEBIAN) $$(scripts/install-packages --list libraries)
	cp -r /usr/include/level_zero $(@D)/usr/include
	@touch $@

cross_make = $(MAKE) --no-print-directory BUILD=$(BUILD)/$1 AR=$1-ar \
	CC='$1-gcc --sysroot=$(abspath $(SYSROOTS))/$1'

$(CROSS_TARGETS): %: $(SYSROOTS)/%/ready
	@+$(call cross_make,$@) all
