#ifndef UTIL_XDG_H
#define UTIL_XDG_H

/* $variable/name, else $HOME/home_folder/name, for the caller to free. NULL if neither is set. */
char *xdg_path(const char *variable, const char *home_folder, const char *name);

/* Makes a folder and the ones above it. Returns 0, or -1 with errno set. */
int xdg_make_folders(const char *path, unsigned mode);

#endif
