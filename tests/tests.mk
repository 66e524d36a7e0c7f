# Included by the Makefile. Tests that need a program built a certain way build it themselves.

TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/test_*.c))
TARGETS := $(addprefix $(BUILD)/targets/,deadlock hazard exec_loop workload interfere.so)
# No sanitizer: its shadow memory would change what is captured.
COMPILE_TARGET := $(CC) $(LANGUAGE) $(WARNINGS) -g -pthread
CONDA := $(abspath $(BUILD))/conda
GDB18 ?= $(CONDA)/gdb/bin/gdb
OPENCL ?= $(CONDA)/opencl

.PHONY: test test-compat bench

$(BUILD)/targets/%: tests/targets/%.c tests/targets/common.h | $(GENERATED)
	@mkdir -p $(@D)
	@echo CC $<
	@$(COMPILE_TARGET) $(OPTIMIZE) -o $@ $(filter %.c,$^)

$(BUILD)/targets/hazard: $(wildcard tests/targets/hazard*)
$(BUILD)/targets/hazard $(BUILD)/targets/workload: OPTIMIZE := -O1 -Wl,-z,now

$(BUILD)/targets/interfere.so: tests/targets/interfere.c tests/targets/common.h | $(GENERATED)
	@mkdir -p $(@D)
	@$(COMPILE_TARGET) -shared -fPIC -o $@ $<

$(BUILD)/tests/%: $(BUILD)/objects/tests/%.o $(BUILD)/objects/tests/support/harness.o $(ARCHIVE)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBRARIES) -lcmocka -lm -ldl

test: all $(TARGETS) $(TESTS)
	@BUILD=$(BUILD) tests/run $(TESTS)

define from_conda_forge
@command -v micromamba >/dev/null || { echo 'This needs micromamba.' >&2; exit 1; }
micromamba create --yes --quiet --prefix $(CONDA)/$1 --override-channels --channel conda-forge $2
endef

$(CONDA)/gdb/bin/gdb:
	$(call from_conda_forge,gdb,gdb=18)

$(CONDA)/opencl:
	$(call from_conda_forge,opencl,intel-opencl-rt)

COMPAT_TESTS := $(BUILD)/tests/test_debuggers $(BUILD)/tests/compat_opencl

test-compat: all $(TARGETS) $(COMPAT_TESTS) $(GDB18) $(OPENCL)
	@BUILD=$(BUILD) GDB=$(GDB18) OPENCL=$(OPENCL) tests/run $(COMPAT_TESTS)

bench: all $(TARGETS) $(GDB18)
	scripts/install-packages bench
	python3 tests/bench/bench.py --build $(BUILD) --gdb18 $(GDB18) $(ONLY)
