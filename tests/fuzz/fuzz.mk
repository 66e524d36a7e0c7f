# Included by the Makefile. Each tests/fuzz/NAME.c is a fuzzer; support/fuzz.h says what it defines.

FUZZ_SECONDS ?= 300
FUZZ_CC ?= clang
FUZZ_BUILD := $(BUILD)/fuzz
FUZZERS := $(or $(ONLY),$(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c)))
FUZZ_SUPPORT := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/fuzz/support/*.c))

.PHONY: fuzz fuzzers

# Functions that a fuzzer has its own version of.
REPLACED := arena_alloc file_open_regular text_notice
$(BUILD)/fuzzers/e_server: REPLACED += remote_connect journal_open usleep
$(BUILD)/fuzzers/mi: REPLACED += tool_start tool_send

$(BUILD)/fuzzers/%: $(BUILD)/objects/tests/fuzz/%.o $(FUZZ_SUPPORT) $(ARCHIVE)
	@mkdir -p $(@D)
	@echo LINK $@
	@$(LINK) -fsanitize=fuzzer $(REPLACED:%=-Wl,--wrap=%) -o $@ $^ $(LIBRARIES) -lm -ldl

fuzzers:
	@scripts/install-packages fuzz
	@$(MAKE) --no-print-directory BUILD=$(FUZZ_BUILD) CC='$(FUZZ_CC)' SANITIZE=1 \
		CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link' \
		$(FUZZERS:%=$(FUZZ_BUILD)/fuzzers/%)

# The plain programs write the seeds.
fuzz: all fuzzers
	@BUILD=$(BUILD) FUZZ_SECONDS=$(FUZZ_SECONDS) tests/fuzz/run $(FUZZERS)
