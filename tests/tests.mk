# Included by the top Makefile. docs/internals/testing.md describes these targets.
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FAULT_OBJECTS := $(call objects,tests/faults -maxdepth 1)

TEST_JOBS ?= $(shell n=$$(nproc); echo $$((n < 8 ? n : 8)))
FUZZ_SECONDS ?= 5
PYTEST = CLQ_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/e2e -q -n $(TEST_JOBS)

.PHONY: test test-unit test-e2e test-gpu test-sanitized test-tools judges soak fuzz lint lint-format lint-python \
	lint-hopper test-runtimes test-ptx test-all

# An archive of everything but the main functions: a unit test links only what it uses.
$(BUILD)/tests/parts.a: $(filter-out %/main.o,$(DAEMON_OBJECTS) $(CLI_OBJECTS)) $(LIB_OBJECTS) \
		$(MODULE_OBJECTS) $(COMMON_OBJECTS) $(call objects,client/layer) \
		$(BUILD)/obj/client/blas/rates.o
	@mkdir -p $(@D)
	@$(RM) $@
	$(quiet)$(AR) qcs $@ $^

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(BUILD)/tests/parts.a
	$(LINK) $^ -lcmocka $(DAEMON_LIBS)

$(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/tests/parts.a
	$(LINK) -fsanitize=fuzzer $^ $(DAEMON_LIBS) $(CLI_LIBS) -lzip -lisal

$(BUILD)/tests/libclq-faults.so: $(FAULT_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -ldl -pthread

$(BUILD)/tests/long_loop: $(BUILD)/obj/tests/faults/victim/long_loop.o
$(BUILD)/tests/unsliced: $(BUILD)/obj/tests/faults/victim/unsliced.o
$(BUILD)/tests/unchanged: $(BUILD)/obj/tests/bench/unchanged.o
$(BUILD)/tests/long_loop $(BUILD)/tests/unsliced $(BUILD)/tests/unchanged:
	@mkdir -p $(@D)
	$(LINK) $^ -lOpenCL -ldl

$(BUILD)/tests/load_file: $(BUILD)/obj/tests/bench/load_file.o $(BUILD)/tests/parts.a
	$(LINK) $^ $(CLI_LIBS) -pthread

test-tools: all $(if $(FAULT_OBJECTS),$(BUILD)/tests/libclq-faults.so $(BUILD)/tests/unsliced \
	$(BUILD)/tests/long_loop $(BUILD)/tests/unchanged)

test: test-unit test-e2e

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do echo $$test; $$test; done

# Under `make -j test`, the two kinds of test still take turns.
test-e2e: test-tools | $(if $(filter test,$(MAKECMDGOALS)),test-unit)
	$(PYTEST) --sample $(PYTEST_FLAGS)

test-all: test-unit test-tools man
	$(PYTEST) $(PYTEST_FLAGS)

SM75_TESTS := test_fp64 or f16 and (test_gemm or test_conv or test_tiles)

# Tiny slices would each wait for the other processes' turns on the GPU, so those tests run alone.
# The last two lines run what a card with fast f64, or one newer than sm_75, would not pick.
test-gpu: test-tools
	$(PYTEST) --gpu -k 'not same_bits' $(PYTEST_FLAGS)
	$(PYTEST) --gpu -k same_bits -n 0 $(PYTEST_FLAGS)
	$(PYTEST) --gpu --fp64 emulated --rungs mma -k 'test_solve and (f64 or c128)' $(PYTEST_FLAGS)
	$(PYTEST) --gpu --sm75 --rungs mma -k '$(SM75_TESTS)' $(PYTEST_FLAGS)

# RUNTIMES names ICD files. A runtime that fails does not keep the next from being tried.
RUNTIMES ?= $(wildcard /etc/OpenCL/vendors/*.icd)
test-runtimes: test-tools
	@failed=; for icd in $(RUNTIMES); do echo "== $$icd"; \
		$(PYTEST) --runtime $$icd $(PYTEST_FLAGS) || failed="$$failed $$icd"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed"; exit 1; }

# Python loads the ordinary library, and shares its compiled kernels, but clqd and clq are checked.
SANITIZED_TESTS := chains command_input config conv gemm protocol reports run scheduling
test-sanitized: all
	$(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g' SANITIZE=address,undefined test-unit test-tools
	CLQ_BUILD=$(abspath $(BUILD))/sanitize CLQ_LIBRARY=$(abspath $(BUILD))/lib/$(SONAME) \
		POCL_CACHE_DIR=$(abspath $(BUILD))/cache/pocl $(PYTHON) -m pytest -q -n $(TEST_JOBS) \
		--sample --rungs cpu $(SANITIZED_TESTS:%=tests/e2e/test_%.py)

$(BUILD)/tests/write_programs: $(BUILD)/obj/tests/ptx/write_programs.o $(BUILD)/tests/parts.a
	$(LINK) $^ $(DAEMON_LIBS)

CAPABILITIES ?= 75 86 89
test-ptx: $(BUILD)/tests/write_programs
	sh tests/ptx/check.sh $< $(BUILD)/ptx $(CAPABILITIES)

judges: all
	CLQ_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/e2e/judge.py $(JUDGES_FLAGS)

soak: test-tools
	CLQ_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/e2e/soak.py $(SOAK_FLAGS)

fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE=fuzzer-no-link,address,undefined $(FUZZERS:%=fuzz-%)

# New inputs go to the first folder, so the seeds stay as they are.
fuzz-%: $(BUILD)/tests/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	@$< -seed=1 -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/$*- \
		$(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*) 2>$(BUILD)/$*.log || \
		{ tail -n 80 $(BUILD)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"

sources = $(shell find client daemon kernels tests -name '$(1)' 2>/dev/null)
RUFF := $(BUILD)/ruff-0.12.12/bin/ruff

lint: lint-format lint-python lint-hopper $(addprefix tidy/,$(call sources,*.c))

lint-format:
	@clang-format --dry-run --Werror $(call sources,*.[ch]) $(call sources,*.cl)

# No test builds these without such a GPU. This checks their OpenCL C, though not their PTX.
HOPPER := kernels/product/hopper
lint-hopper:
	@set -e; for dtype in f16 f32 f64; do \
		cat kernels/args.h kernels/common.cl kernels/product/args.h kernels/product/chains.cl \
			$(HOPPER)/pipeline.cl $(HOPPER)/$$dtype.cl $(HOPPER)/multiply.cl | \
		clang -x cl -cl-std=CL1.2 -target nvptx64-nvidia-nvcl -fasm -fsyntax-only -Werror \
			-DF64=$$([ $$dtype = f64 ] && echo 1 || echo 0) -DCOMPLEX=0 -DLOCAL=256 -DFUSED=1 \
			-DTILE_M=128 -DTILE_N=128 -DDEEP=16 -DSTEP=32 -DPACKED_BYTES=4 -DSTAGES=4 -; \
	done

# At its default of 225,000 steps a function, the analyzer alone takes ten minutes.
ANALYZER_STEPS ?= 40000
tidy/%: %
	@mkdir -p $(dir $(BUILD)/$@)
	@clang-tidy --quiet $< -- $(ALL_CPPFLAGS) $(ALL_CFLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS) 2>$(BUILD)/$@.log || \
		{ cat $(BUILD)/$@.log; exit 1; }

tidy/tests/e2e/programs/wheel.c: ALL_CPPFLAGS += -DPREFIX=scipy_ -DSUFFIX=64_ -DINTEGER=int64_t

$(BUILD)/ruff-%/bin/ruff:
	$(PYTHON) -m venv $(BUILD)/ruff-$*
	$(BUILD)/ruff-$*/bin/pip install --quiet ruff==$*

lint-python: $(RUFF)
	$(RUFF) check client docs tests
	$(RUFF) format --check client docs tests
	cd client/python && $(PYTHON) -m mypy clq ../../docs/tools
