/* The ini reader, and what is done with a file that it accepts. */
#include "devices/settings.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	struct facts facts = {
		.name = "GeForce", .type = "cpu", .pci = "01:00.0", .uuid = "ab", .is_cpu = true
	};
	struct settings settings;
	struct config config;
	struct clq_error err;

	if (config_parse(&config, "f.ini", (const char *)data, bytes, &err)) {
		assert(strncmp(err.message, "f.ini:", 6) == 0);
		return 0;
	}
	if (settings_resolve(&settings, &config, &facts, "", &err) == 0 && settings.enabled) {
		assert(settings.budget_ns > 0 && settings.duty_percent >= 1);
		assert(!settings.watchdog_ns || settings.budget_ns <= settings.watchdog_ns / 4 + 1);
	}
	config_fini(&config);
	return 0;
}
