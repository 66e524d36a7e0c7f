# Included by the Makefile. Tests that need a program built a certain way build it themselves.

# The slowest start first, so that none is left running alone.
SLOWEST := $(patsubst %,tests/test_%.c,harm diagnosis intel openmp gpu_capture debuggers foreign precopy values)
TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(SLOWEST) \
	$(filter-out $(SLOWEST),$(wildcard tests/test_*.c)))
TESTS := $(filter-out $(EXCEPT:%=$(BUILD)/tests/test_%),$(TESTS))
TARGETS := $(addprefix $(BUILD)/targets/,deadlock hazard exec_loop workload waits epiphany_host interfere.so \
	omp_deadlock.gcc-O2 omp_truth.g++-O1 omp_truth.gfortran-O1 omp_tool.so many_cpus.so \
	ranks.openmpi ranks.mpich failing lockstep timeouts changer \
	$(foreach name,truth hang busy,$(foreach way,gcc-O0 gcc-O2 clang-O0 clang-O2,omp_$(name).$(way))))
SUPPORT := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/support/*.c))
# No sanitizer: its shadow memory would change what is captured.
COMPILE_TARGET := $(CC) $(LANGUAGE) $(WARNINGS) -g -pthread
CONDA := $(abspath $(BUILD))/conda
GDB18 ?= $(CONDA)/gdb/bin/gdb
CUDA_GDB ?= $(CONDA)/cuda-gdb/bin/cuda-gdb
OPENCL ?= $(CONDA)/opencl
BENCH_LIBOMP ?= $(CONDA)/llvm-openmp-22
OPENMP_RUNTIMES ?= $(addprefix $(CONDA)/libgomp-,7 8 9 10 11 12 13 14 15 16) \
	$(addprefix $(CONDA)/llvm-openmp-,14 15 16 17 18 19 20 21 22 23)

.PHONY: test test-compat bench

include tests/guest/guest.mk

$(BUILD)/targets/%: tests/targets/%.c tests/targets/common.h | $(GENERATED)
	@mkdir -p $(@D)
	@echo CC $<
	@$(COMPILE_TARGET) $(OPTIMIZE) -o $@ $(filter %.c,$^)

# NAME.COMPILER-LEVEL
define openmp_target
$(BUILD)/targets/%.$1-$2: tests/targets/%.$3 $(wildcard tests/targets/*common.h)
	@mkdir -p $$(@D)
	@echo CC $$@
	@$1 $4 -$2 -g -fopenmp -o $$@ $$<
endef
$(foreach compiler,gcc clang,$(foreach level,O0 O2, \
	$(eval $(call openmp_target,$(compiler),$(level),c,$(LANGUAGE) $(WARNINGS)))))
$(eval $(call openmp_target,g++,O1,c,-Wall))
$(eval $(call openmp_target,gfortran,O1,f90,-Wall -J$(BUILD)/targets))

$(BUILD)/targets/ranks.%: tests/targets/ranks.c tests/targets/common.h
	@mkdir -p $(@D)
	@echo CC $@
	@mpicc.$* $(LANGUAGE) -Wall -O1 -g -pthread -o $@ $<

$(BUILD)/targets/omp_tool.so: tests/targets/omp_tool.c
	@mkdir -p $(@D)
	@clang $(LANGUAGE) $(WARNINGS) -shared -fPIC -o $@ $<

$(BUILD)/targets/hazard: $(wildcard tests/targets/hazard*)
$(addprefix $(BUILD)/targets/,hazard workload waits): OPTIMIZE := -O1 -Wl,-z,now

$(BUILD)/targets/%.so: tests/targets/%.c tests/targets/common.h | $(GENERATED)
	@mkdir -p $(@D)
	@$(COMPILE_TARGET) -shared -fPIC -o $@ $<

# Capture from Intel GPUs. The stand-in driver also goes by the loader's name, in a folder of its own.
INTEL_DRIVER := $(BUILD)/targets/drivers/libze_intel_gpu.so.1
INTEL_LOADER := $(BUILD)/targets/loader/libze_loader.so.1
LOADER_TABLES = $(shell echo | $(CC) -E -include level_zero/ze_ddi.h -include level_zero/zes_ddi.h \
	-include level_zero/zet_ddi.h - | grep -ow 'ze[a-z]*Get[A-Za-z]*ProcAddrTable' | \
	grep -Ev 'zeGet(Global|Driver|Device)P|zetGet(Device|Debug)P')

$(INTEL_DRIVER) $(INTEL_LOADER): tests/targets/intel_driver.c tests/targets/common.h | $(GENERATED)
	@mkdir -p $(@D)
	@$(COMPILE_TARGET) -O1 -shared -fPIC -Wl,-Bsymbolic -o $@ $< \
		$(LOADER_TABLES:%=-Wl,--defsym=%=empty_table)

test: $(INTEL_DRIVER) $(INTEL_LOADER)
test: $(BUILD)/targets/chapel_locales

$(BUILD)/tests/%: $(BUILD)/objects/tests/%.o $(SUPPORT) $(ARCHIVE)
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
	$(call from_conda_forge,opencl,intel-opencl-rt=2025.3.2 dpcpp_linux-64=2025.3.2)

$(CONDA)/libgomp-%:
	$(call from_conda_forge,$(@F),--no-deps libgomp=$*)

$(CONDA)/llvm-openmp-%:
	$(call from_conda_forge,$(@F),--no-deps llvm-openmp=$*)

COMPAT_TESTS := $(addprefix $(BUILD)/tests/,test_debuggers compat_opencl test_openmp test_diagnosis \
	compat_ompd compat_cuda_dumps compat_clone)

test-compat: all $(TARGETS) $(COMPAT_TESTS) $(GDB18) $(OPENCL) $(OPENMP_RUNTIMES)
	@BUILD=$(BUILD) GDB=$(GDB18) OPENCL=$(OPENCL) OPENMP_RUNTIMES='$(OPENMP_RUNTIMES)' \
		tests/run $(COMPAT_TESTS)

# Capture from NVIDIA GPUs.
NVCC ?= nvcc
GPU_USER := $(addprefix $(BUILD)/targets/,gpu_user drivers/libcuda.so.580.1 drivers/libcuda.so.590.1)
GPU_TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/gpu_*.c))
COMPAT_TESTS += $(BUILD)/tests/compat_cuda_attach

.PHONY: test-gpu

$(CONDA)/cuda-gdb/bin/cuda-gdb:
	$(call from_conda_forge,cuda-gdb,cuda-gdb=13.2)

$(BUILD)/targets/drivers/libcuda.so.%: tests/targets/cuda_driver.c tests/targets/common.h | $(GENERATED)
	@mkdir -p $(@D)
	@$(COMPILE_TARGET) $(if $(filter 590.%,$*),-DHANDSHAKE) -shared -fPIC -o $@ $<

$(BUILD)/targets/kernels: tests/targets/kernels.cu
	@mkdir -p $(@D)
	$(NVCC) -G -g -arch=all-major -o $@ $<

test: $(GPU_USER)
test-compat: $(GPU_USER) $(BUILD)/tests/compat_cuda_attach $(CUDA_GDB)
test-compat: export CUDA_GDB := $(CUDA_GDB)

# A machine with a GPU tends to have the cuda-gdb that suits its driver.
test-gpu: all $(BUILD)/targets/kernels $(GPU_TESTS)
	@BUILD=$(BUILD) CUDA_GDB=$(or $(wildcard $(CUDA_GDB)),cuda-gdb) tests/run $(GPU_TESTS)

bench: all $(TARGETS) $(GDB18) $(BENCH_LIBOMP) $(CUDA_GDB)
	scripts/install-packages bench
	python3 -B tests/bench/bench.py --build $(BUILD) --gdb18 $(GDB18) --libomp $(BENCH_LIBOMP) \
		--cuda-gdb $(CUDA_GDB) $(ONLY)

$(BUILD)/targets/sqlite_host: tests/targets/sqlite_host.c
	@mkdir -p $(@D)
	@$(COMPILE_TARGET) -o $@ $< -l:libsqlite3.a -lm -ldl

test: $(BUILD)/targets/sqlite_host
test bench: $(BUILD)/targets/wide
