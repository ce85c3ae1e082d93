# Included by the top Makefile.
LAYER := libclq-layer.so

all: $(BUILD)/lib/$(LAYER)

# Its threads outlive a loader that is unloaded, so it stays mapped.
$(BUILD)/lib/$(LAYER): $(call objects,client/layer) $(BUILD)/lib/libclq-client.a $(COMMON)
	$(LINK) -shared -Wl,-z,nodelete -Wl,--exclude-libs,ALL $^ -lm -pthread

# tests/unit/mock_driver.h stands in for these.
MOCKED := clock_gettime pthread_mutex_lock pthread_cond_clockwait eventfd_write eventfd_read ppoll \
	nanosleep
$(BUILD)/tests/test_pacing: override LDFLAGS += $(MOCKED:%=-Wl,--wrap=%)
