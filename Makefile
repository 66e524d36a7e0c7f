# make              build/pcap, build/panalyze and the SQLite extension build/panalyze.so
# make STATIC=1     the same, with every library but glibc linked into the programs
# make install      under PREFIX (/usr/local), within DESTDIR; also make uninstall
# make deb          a Debian package, in build/
# make aarch64-linux-gnu arm-linux-gnueabihf
#                   for those machines, in build/NAME
# make setup        install the packages that building and testing need (Debian, Ubuntu)
# make demo         snapshot a hung OpenMP program and explain it
# make test         all tests that need only the distribution's packages
# make test-compat  checks against gdb 18, OpenCL and twenty OpenMP runtimes, from conda-forge
# make test-gpu     capture of real kernels, on a machine with an NVIDIA GPU and nvcc
# make fuzz         every parser under libFuzzer; ONLY=NAMES chooses, FUZZ_SECONDS (300) is for each
# make stress       2,000 captures of self-checking targets, half of them killed; CAPTURES=N for fewer
# make lint         clang-format and clang-tidy
# make bench        speed, beside gcore, drgn, eu-stack, gdb, lldb and LLVM's OpenMP plugin

BUILD ?= build
CFLAGS ?= -O2 -g
# A file whose name ends in another family of CPUs is left out of pcap.
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
FAMILY := $(if $(filter aarch64 arm%,$(MACHINE)),arm,$(MACHINE))
OTHER_FAMILIES := $(foreach other,$(filter-out $(FAMILY),x86_64 arm),capture/linux/%_$(other).c)

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers -Wno-missing-braces \
	$(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -I$(BUILD)/generated
ifeq ($(FAMILY),arm)
LANGUAGE += -idirafter $(BUILD)/level-zero/usr/include
endif
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
# The programs and the extension share their objects.
SHAREABLE := -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections
COMPILE := $(CC) $(LANGUAGE) $(WARNINGS) $(SHAREABLE) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -pthread
LINK := $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -pthread -Wl,--as-needed

SHARED_LIBRARIES := -ldw -lelf -ldeflate -lzstd -llzma -lz -lyaml
# Loading these would slow every start. Debian has libiberty in no other form.
LINKED_IN := libcapstone.a libiberty.a libedit.a libtinfo.a libbsd.a libmd.a libseccomp.a
# Of Capstone, only the x86 part: relocating the others' tables takes 1 ms.
UNUSED_DECODERS := AArch64 ARM EVM M680X M68K Mips PPC Sparc SystemZ TMS320C64x XCore
STATIC_LIBRARIES := $(UNUSED_DECODERS:%=-Wl,--defsym=%_global_init=0) \
	$(UNUSED_DECODERS:%=-Wl,--defsym=%_option=0) $(LINKED_IN:%=-l:%)
LIBRARIES := -lsqlite3 $(SHARED_LIBRARIES)
ifdef STATIC
LIBRARIES := -Wl,-Bstatic $(LIBRARIES) -lbz2 -Wl,-Bdynamic
endif
LIBRARIES += $(STATIC_LIBRARIES)

MAINS := capture/pcap.c analyze/panalyze.c
SOURCES := $(filter-out $(MAINS) $(OTHER_FAMILIES),$(wildcard lib/*/*.c capture/*.c capture/*/*.c schema/*.c \
	analyze/*.c analyze/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/objects/%.o)
GENERATED := $(addprefix $(BUILD)/generated/,queries.inc views.inc report.inc sqlite_api.inc)
ARCHIVE := $(BUILD)/objects/everything.a

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all setup demo lint check-format format clean always

all: $(BUILD)/pcap $(BUILD)/panalyze $(BUILD)/panalyze.so

ifeq ($(filter x86_64 arm,$(FAMILY)),)
$(error pcap runs on x86-64, AArch64 and ARM, and this machine is $(MACHINE))
endif

$(BUILD)/pcap: $(BUILD)/objects/capture/pcap.o
$(BUILD)/panalyze: $(BUILD)/objects/analyze/panalyze.o
$(BUILD)/pcap $(BUILD)/panalyze: $(ARCHIVE) $(BUILD)/link-command
	@echo LINK $@
	@$(LINK) -o $@ $(filter %.o,$^) $(ARCHIVE) $(LIBRARIES) -lm -ldl

# It stays loaded, since Capstone's decoder lasts as long as the process.
$(BUILD)/panalyze.so: $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard extension/*.c)) $(ARCHIVE) \
		extension/exports.map $(BUILD)/link-command
	@echo LINK $@
	@$(LINK) -shared -Wl,--gc-sections,--version-script=extension/exports.map,-z,defs,-z,nodelete \
		-o $@ $(filter %.o,$^) $(ARCHIVE) $(SHARED_LIBRARIES) $(STATIC_LIBRARIES) -lm -ldl

$(ARCHIVE): $(OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/objects/%.o: %.c $(BUILD)/compile-command | $(GENERATED)
	@mkdir -p $(@D)
	@echo CC $<
	@$(COMPILE) -MMD -MP -c -o $@ $<

# These change only when the command does, so that new flags rebuild what they affect.
remember = @mkdir -p $(@D); echo '$1' | cmp -s - $@ || echo '$1' >$@
$(BUILD)/compile-command: always
	$(call remember,$(COMPILE))
$(BUILD)/link-command: always
	$(call remember,$(LINK) $(LIBRARIES))

$(BUILD)/generated/sqlite_api.inc:
	@mkdir -p $(@D)
	@echo '#include <sqlite3ext.h>' | $(CC) $(CPPFLAGS) -E -dM - | \
		sed -n 's/^#define \(sqlite3_[a-z0-9_]*\) sqlite3_api->\([a-z0-9_]*\)$$/FORWARD(\1, \2)/p' >$@

$(BUILD)/generated/queries.inc: $(wildcard queries/*.sql) queries
$(BUILD)/generated/views.inc: $(wildcard queries/views/*.sql) queries/views
$(BUILD)/generated/report.inc: $(wildcard analyze/report/*.sql analyze/report/*.css)
$(addprefix $(BUILD)/generated/,queries.inc views.inc report.inc):
	@mkdir -p $(@D)
	@for file in $(sort $(filter %.sql %.css,$^)); do \
		echo "{ \"$$(basename $$file .sql)\","; \
		sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $$file; \
		echo '},'; \
	done >$@

# The other goals wait for the packages, even under -j.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
$(GENERATED) $(BUILD)/compile-command: | setup
endif

# Level Zero's headers suit every machine, but Debian packages them only for x86-64.
setup:
ifeq ($(FAMILY),x86_64)
	scripts/install-packages build test
else
	scripts/install-packages build
	[ -d $(BUILD)/level-zero ] || scripts/make-sysroot $(BUILD)/level-zero amd64 libze-dev
endif

demo: all $(BUILD)/targets/omp_deadlock.gcc-O2
	@scripts/demo $(BUILD)

C_FILES = $(shell find lib capture schema analyze extension tests -name '*.[ch]' -o -name '*.cc')

format:
	@clang-format -i $(C_FILES)

lint: check-format $(addprefix tidy/,$(filter %.c,$(C_FILES)))

check-format:
	@clang-format --dry-run --Werror $(C_FILES)

# How far the analyzer follows one function. This is clang's own default.
ANALYZER_NODES ?= 225000

tidy/tests/targets/%: MPI_HEADERS = $(addprefix -isystem ,$(shell mpicc.openmpi --showme:incdirs))
tidy/capture/linux/%_arm.c: LANGUAGE += --target=aarch64-linux-gnu
tidy/%: $(GENERATED)
	@clang-tidy --quiet $* -- $(LANGUAGE) $(WARNINGS) -fopenmp $(MPI_HEADERS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES) 2>&1 | \
		{ ! grep -v '^[0-9]* warnings\? generated.$$'; }

clean:
	rm -rf $(BUILD)

include packaging/install.mk packaging/cross.mk
-include tests/tests.mk tests/stress.mk tests/fuzz/fuzz.mk
-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
