/* Collects the warnings that the libraries log. */
#ifndef SINGA_TESTS_WARNINGS_H
#define SINGA_TESTS_WARNINGS_H

#include <singa/types.h>

/* A line for each. A test empties it by writing a zero at its start. */
extern char warnings[8192];

/* For singa_set_log. */
void keep_warning(void *user, singa_log_level level, const char *message);

#endif
