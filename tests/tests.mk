# Included by the top Makefile.
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))

.PHONY: test test-unit

# An archive of everything but the main functions: a unit test links only what it uses.
$(BUILD)/tests/parts.a: $(filter-out %/main.o,$(DAEMON_OBJECTS) $(CLI_OBJECTS)) $(LIB_OBJECTS) \
		$(WIRE_OBJECTS)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(BUILD)/tests/parts.a
	$(LINK) $^ -lcmocka $(DAEMON_LIBS)

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do echo $$test; $$test; done

test: test-unit
