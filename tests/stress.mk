# make stress [CAPTURES=2000] [SEED=1] [ONLY=PATTERN] [CGROUP=FOLDER]; see docs/trust.md.

.PHONY: stress

stress: all $(addprefix $(BUILD)/targets/,hazard exec_loop interfere.so) $(BUILD)/tests/stress
	@BUILD=$(BUILD) $(BUILD)/tests/stress
