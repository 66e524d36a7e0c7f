# Included by the Makefile. `make TRIPLET` builds for another machine, in BUILD/TRIPLET.

CROSS_TARGETS := aarch64-linux-gnu arm-linux-gnueabihf
SYSROOTS ?= $(BUILD)/sysroots
aarch64-linux-gnu_DEBIAN := arm64
arm-linux-gnueabihf_DEBIAN := armhf

.PHONY: $(CROSS_TARGETS)

$(SYSROOTS)/%/ready:
	rm -rf $(@D)
	scripts/make-sysroot $(@D) $($*_DEBIAN) $$(scripts/install-packages --list libraries) \
		libcmocka-dev
	cp -r /usr/include/level_zero $(@D)/usr/include
	@touch $@

cross_make = $(MAKE) --no-print-directory BUILD=$(BUILD)/$1 AR=$1-ar \
	CC='$1-gcc --sysroot=$(abspath $(SYSROOTS))/$1'

$(CROSS_TARGETS): %: $(SYSROOTS)/%/ready
	@+$(call cross_make,$@) all

# Under qemu-user, the frozen snapshot must give its known answers.
FROZEN := tests/data/format-1
.PHONY: $(CROSS_TARGETS:%=check-%)
$(CROSS_TARGETS:%=check-%): EMULATED = qemu-$(firstword $(subst -, ,$*)) -L $(SYSROOTS)/$* $(BUILD)/$*
$(CROSS_TARGETS:%=check-%): check-%: %
	$(EMULATED)/pcap --version
	$(EMULATED)/panalyze $(FROZEN)/every.core.zst --format csv -f $(FROZEN)/answers.sql 2>/dev/null | \
		diff - $(FROZEN)/answers.csv
