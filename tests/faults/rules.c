/* The shared file, and which of its rules act. */
#include "layer.h"

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct shared *shared;
static _Atomic bool dead;
static char device_name[256];

static void shared_map(void)
{
	const char *path = getenv("CLQ_LAYER_FILE");
	int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (shared == MAP_FAILED)
		err(1, "cannot map CLQ_LAYER_FILE");
	if (lseek(fd, 0, SEEK_END) != sizeof(*shared))
		errx(1, "%s is not %zu bytes long", path, sizeof(*shared));
	close(fd);
}

struct shared *layer_shared(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, shared_map);
	return shared;
}

void *layer_next(const char *function)
{
	void *next = dlsym(RTLD_NEXT, function);

	if (!next)
		errx(1, "the OpenCL loader has no %s", function);
	return next;
}

void layer_use_device(cl_device_id device)
{
	REAL(clGetDeviceInfo)(device, CL_DEVICE_NAME, sizeof(device_name), device_name, NULL);
}

bool layer_fires(enum fault fault, const char *subject, double *value)
{
	struct rule *rules = layer_shared()->rules;
	bool fires = false;

	for (struct rule *rule = rules; rule < rules + LAYER_RULES; rule++) {
		uint64_t seen;

		if (rule->fault != fault || fnmatch(rule->subject, subject, 0) != 0 ||
		    fnmatch(rule->device, device_name, 0) != 0)
			continue;
		seen = rule->seen++;
		if (seen < rule->skip || seen - rule->skip >= rule->count)
			continue;
		fires = true;
		if (value)
			*value = rule->value;
	}
	return fires;
}

cl_int layer_refusal(const char *function)
{
	double error;

	if (dead)
		return CL_OUT_OF_RESOURCES;
	return layer_fires(FAULT_CALL, function, &error) ? (cl_int)error : 0;
}

void layer_kill_device(void)
{
	dead = true;
}

bool layer_device_dead(void)
{
	return dead;
}
