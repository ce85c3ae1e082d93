#include "cli/exec/environment.h"

#include "cli/exec/libraries.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TALLY_FILE "tally"
#define PATH_BYTES (PATH_MAX + 32)

static const char *const loader_names[] = { "libOpenCL.so", "libOpenCL.so.1" };

static const char *file_path(const struct environment *environment, const char *name,
			     char path[PATH_BYTES])
{
	snprintf(path, PATH_BYTES, "%s/%s", environment->folder, name);
	return path;
}

static int system_error(struct clq_error *err, const char *what)
{
	return error_set(err, CLQ_ESYSTEM, "%.400s: %s", what, strerror(errno));
}

/* Puts the entry first in a list of paths, unless it is there. */
static int list_prepend(const char *variable, const char *entry, struct clq_error *err)
{
	const char *before = getenv(variable);
	char *list;
	int rc;

	if (before && strstr(before, entry))
		return 0;
	if (asprintf(&list, "%s%s%s", entry, before && *before ? ":" : "", before ? before : "") <
	    0)
		return system_error(err, variable);
	rc = setenv(variable, list, 1) ? system_error(err, variable) : 0;
	free(list);
	return rc;
}

static int folder_make(struct environment *environment, struct clq_error *err)
{
	const char *base = getenv("TMPDIR");
	char name[PATH_MAX];

	snprintf(name, sizeof(name), "%s/clq-exec-XXXXXX",
		 base && *base == '/' && !strpbrk(base, ":;") ? base : "/tmp");
	if (!mkdtemp(name))
		return system_error(err, name);
	memcpy(environment->folder, name, sizeof(name));
	return 0;
}

static int tally_make(struct environment *environment, struct clq_error *err)
{
	char path[PATH_BYTES];
	int fd = open(file_path(environment, TALLY_FILE, path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	void *map = MAP_FAILED;

	/* A full disk must fail here, and not as a signal in the program. */
	if (fd >= 0 && !(errno = posix_fallocate(fd, 0, sizeof(struct tally))))
		map = mmap(NULL, sizeof(struct tally), PROT_READ, MAP_SHARED, fd, 0);
	int rc = map == MAP_FAILED || setenv(EXEC_TALLY, path, 1) ? system_error(err, path) : 0;

	if (fd >= 0)
		close(fd);
	environment->tally = map == MAP_FAILED ? NULL : map;
	return rc;
}

/* Many programs open the loader by name at run time, so a preload would miss them. */
static int loader_link(struct environment *environment, struct clq_error *err)
{
	char loader[PATH_MAX], path[PATH_BYTES];

	environment->has_loader = libraries_find_loader(loader);
	if (!environment->has_loader)
		return 0;
	for (size_t i = 0; i < COUNT_OF(loader_names); i++)
		if (symlink(loader, file_path(environment, loader_names[i], path)))
			return system_error(err, path);
	return list_prepend("LD_LIBRARY_PATH", environment->folder, err);
}

static int library_add(const char *variable, const char *name, struct clq_error *err)
{
	char path[PATH_MAX];

	return libraries_find_own(name, path, err) ? err->code : list_prepend(variable, path, err);
}

/*
 * NumPy asks for huge pages for its arrays, but not for the copies that it hands to LAPACK. In
 * small pages, filling those takes half as long as the device's whole call. A later entry wins.
 */
static int blas_add(struct clq_error *err)
{
	if (library_add("LD_PRELOAD", "libclq-blas.so.0", err))
		return err->code;
	return list_prepend("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", err);
}

static int options_pass(const struct args *args, struct clq_error *err)
{
	static const char *const variables[OPT_COUNT] = {
		[OPT_BUDGET_MS] = EXEC_BUDGET_MS, [OPT_PRIORITY] = EXEC_PRIORITY,
		[OPT_LABEL] = EXEC_LABEL,	  [OPT_WHOLE] = EXEC_WHOLE,
		[OPT_SOCKET] = "CLQ_SOCKET",
	};
	char socket[PATH_MAX];

	for (int id = 0; id < OPT_COUNT; id++) {
		const char *value = args->values[id];

		/* The program may change its folder. */
		if (value && id == OPT_SOCKET && realpath(value, socket))
			value = socket;
		if (value && variables[id] && setenv(variables[id], value, 1))
			return system_error(err, variables[id]);
	}
	return 0;
}

int environment_init(struct environment *environment, const struct args *args,
		     struct clq_error *err)
{
	*environment = (struct environment){ 0 };
	if (options_pass(args, err) || library_add("OPENCL_LAYERS", "libclq-layer.so", err) ||
	    (args->values[OPT_BLAS] && blas_add(err)) || folder_make(environment, err) ||
	    tally_make(environment, err))
		return err->code;
	return loader_link(environment, err);
}

void environment_fini(struct environment *environment)
{
	char path[PATH_BYTES];

	if (environment->tally)
		munmap(environment->tally, sizeof(struct tally));
	if (!*environment->folder)
		return;
	unlink(file_path(environment, TALLY_FILE, path));
	for (size_t i = 0; i < COUNT_OF(loader_names); i++)
		unlink(file_path(environment, loader_names[i], path));
	rmdir(environment->folder);
}
