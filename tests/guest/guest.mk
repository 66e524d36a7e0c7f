# make test-arm and make test-x86-guest: tests on Debian's own kernel, under qemu-system.
# ONLY=PATTERN chooses lines of tests/guest/chosen, and KERNEL=FILE boots another kernel.

GUESTS ?= $(BUILD)/guests
GUEST_TESTS := $(sort $(shell awk '/^[a-z]/ { print $$2 }' tests/guest/chosen))
GUEST_TARGETS := deadlock hazard waits failing exec_loop epiphany_host timeouts interfere.so \
	$(if $(filter aarch64,$(MACHINE)),scalable aborting)
GUEST_PACKAGES := dash coreutils util-linux mount grep sed mawk findutils diffutils tar xz-utils \
	libc-bin sqlite3 elfutils gdb-minimal libcmocka0 libdeflate0 libyaml-0-2
arm64_KERNEL := linux-image-cloud-arm64
armhf_KERNEL := linux-image-armmp
amd64_KERNEL := linux-image-cloud-amd64

.PHONY: test-arm test-x86-guest guest-programs $(CROSS_TARGETS:%=test-%)

$(GUESTS)/%/root:
	scripts/make-sysroot $@ $* $(GUEST_PACKAGES)

$(GUESTS)/%/kernel:
	MEMBER='./boot/vmlinuz*' scripts/make-sysroot $@ $* $($*_KERNEL)

$(BUILD)/targets/aborting: tests/targets/aborting.c
	@mkdir -p $(@D)
	@$(COMPILE_TARGET) -DLIBRARY -shared -fPIC -o $(@D)/libmpi.so $<
	@$(COMPILE_TARGET) -o $@ $< -L$(@D) -lmpi -Wl,-rpath,'$$ORIGIN'

guest-programs: all $(GUEST_TESTS:%=$(BUILD)/tests/%) $(GUEST_TARGETS:%=$(BUILD)/targets/%)

define arm_guest
test-$1: all $(BUILD)/tests/guest_results $(SYSROOTS)/$1/ready $(GUESTS)/$2/root $(GUESTS)/$2/kernel
	@scripts/install-packages cross emulation
	@+$$(call cross_make,$1) WERROR= guest-programs
	@BUILD=$(BUILD) tests/guest/run $2 $(BUILD)/$1 $(GUESTS)/$2
endef
$(foreach name,$(CROSS_TARGETS),$(eval $(call arm_guest,$(name),$($(name)_DEBIAN))))

test-arm: $(CROSS_TARGETS:%=test-%)

test-x86-guest: guest-programs $(BUILD)/tests/guest_results $(GUESTS)/amd64/root $(GUESTS)/amd64/kernel
	@scripts/install-packages emulation
	@BUILD=$(BUILD) tests/guest/run amd64 $(BUILD) $(GUESTS)/amd64
