# Included by the Makefile. Tests that need a program built a certain way build it themselves.

TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/test_*.c))
TARGETS := $(addprefix $(BUILD)/targets/,deadlock hazard exec_loop workload interfere.so)
# No sanitizer: its shadow memory would change what is captured.
COMPILE_TARGET := $(CC) $(LANGUAGE) $(WARNINGS) -g -pthread
GDB18 ?= $(abspath $(BUILD))/conda/bin/gdb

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

$(abspath $(BUILD))/conda/bin/gdb:
	@command -v micromamba >/dev/null || \
		{ echo 'Install micromamba, or name a gdb 18 with GDB18=PATH.' >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(abspath $(BUILD))/conda \
		--override-channels --channel conda-forge 'gdb=18'

test-compat: all $(TARGETS) $(BUILD)/tests/test_debuggers $(GDB18)
	@BUILD=$(BUILD) GDB=$(GDB18) tests/run $(BUILD)/tests/test_debuggers

bench: all $(TARGETS) $(GDB18)
	scripts/install-packages bench
	python3 tests/bench/bench.py --build $(BUILD) --gdb18 $(GDB18) $(ONLY)
