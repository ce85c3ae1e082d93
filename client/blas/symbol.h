/* Finds the functions that ours hide. */
#ifndef BLAS_SYMBOL_H
#define BLAS_SYMBOL_H

/*
 * The first definition in a library that was loaded after this one, or NULL. Unlike RTLD_NEXT, it
 * sees libraries opened with RTLD_LOCAL. The library then stays loaded for good.
 */
void *symbol_find_loaded(const char *name);

/* The same from the system's BLAS, for a program that has none: linkers drop unused libraries. */
void *symbol_find_installed(const char *name);

#endif
