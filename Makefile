# `make deps demo` runs the main job; `make deps test` runs the tests (see tests/tests.mk).
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

VERSION := $(shell sed -n 's/.*define CLQ_VERSION "\(.*\)"/\1/p' client/include/clq.h)
SONAME := libclq-client.so.0

# SANITIZE=address,undefined instruments everything; give it a BUILD of its own.
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
ALL_CPPFLAGS = -D_GNU_SOURCE -DCL_TARGET_OPENCL_VERSION=120 \
	-Iclient/include -Iclient $(if $(filter client/%,$<),,-Idaemon -I.) $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	$(if $(WERROR),-Werror) -fPIC -fvisibility=hidden $(SANITIZE_FLAGS) $(CFLAGS)
LINK = $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
WIRE_OBJECTS := $(call objects,client/wire/*.c)
LIB_OBJECTS := $(call objects,client/lib/*.c)
CLI_OBJECTS := $(call objects,client/cli/*.c client/cli/*/*.c)
DAEMON_OBJECTS := $(call objects,daemon/*.c daemon/*/*.c)
DAEMON_LIBS := -luv -linih -ljansson -lOpenCL -lm -pthread
CLI_LIBS := -ljansson -lm

.PHONY: all deps demo bench clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/bin/clqd $(BUILD)/bin/clq $(BUILD)/lib/libclq-client.so $(BUILD)/lib/libclq-client.a

# In `make -j deps demo`, nothing is compiled until the packages are there.
$(BUILD)/obj/%.o: %.c | $(filter deps,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# The assembler embeds the kernels, which the compiler's dependency lists miss.
$(BUILD)/obj/daemon/ops/sources.o: $(wildcard kernels/*.* kernels/*/*.* kernels/*/*/*.*)

$(BUILD)/bin/clqd: $(DAEMON_OBJECTS) $(WIRE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS)

$(BUILD)/bin/clq: $(CLI_OBJECTS) $(BUILD)/lib/libclq-client.a
	@mkdir -p $(@D)
	$(LINK) $^ $(CLI_LIBS)

$(BUILD)/lib/$(SONAME): $(LIB_OBJECTS) $(WIRE_OBJECTS) client/lib/exports.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(SONAME) -Wl,--version-script=client/lib/exports.map \
		$(filter %.o,$^)

$(BUILD)/lib/libclq-client.so: $(BUILD)/lib/$(SONAME)
	ln -sf $(SONAME) $@

# One object with only clq_* left global, so that internal names cannot clash with a program's.
$(BUILD)/lib/libclq-client.a: $(LIB_OBJECTS) $(WIRE_OBJECTS)
	@mkdir -p $(@D)
	$(LD) -r -o $(BUILD)/obj/clq-client.o $^
	objcopy --localize-hidden $(BUILD)/obj/clq-client.o
	$(RM) $@
	$(AR) rcs $@ $(BUILD)/obj/clq-client.o

deps:
	@sh config/deps.sh $(MAKECMDGOALS)

demo: all
	$(BUILD)/bin/clq demo

bench: test-tools
	CLQ_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/bench/bench.py $(BENCH_FLAGS)

clean:
	$(RM) -r $(BUILD)

include client/blas/blas.mk
include docs/man.mk
include config/install.mk
include debian/deb.mk
include tests/tests.mk

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
