#include "util/xdg.h"

#include "util/alloc.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

char *xdg_path(const char *variable, const char *home_folder, const char *name)
{
	const char *base = getenv(variable), *home = getenv("HOME");

	if (base && base[0] == '/')
		return alloc_printf("%s/%s", base, name);
	return home && home[0] == '/' ? alloc_printf("%s/%s/%s", home, home_folder, name) : NULL;
}

int xdg_make_folders(const char *path, unsigned mode)
{
	char *copy = alloc_printf("%s/", path);
	int rc = 0;

	for (char *slash = copy; !rc && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(copy, mode) != 0 && errno != EEXIST)
			rc = -1;
		*slash = '/';
	}
	free(copy);
	return rc;
}
