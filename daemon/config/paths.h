#ifndef CONFIG_PATHS_H
#define CONFIG_PATHS_H

#include "config/config.h"

/* Puts real paths into socket and state_dir. socket_path, if not NULL, overrides the file. */
int config_resolve_paths(struct config *config, const char *socket_path, struct clq_error *err);

#endif
