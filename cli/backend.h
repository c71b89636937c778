/* The scope that a command works in. */
#ifndef SINGA_CLI_BACKEND_H
#define SINGA_CLI_BACKEND_H

#include "command.h"

/* A scope on the chosen backend, which is named on standard error. It may hold an error. */
singa_scope *open_backend(const invocation *call);

/* Reports the scope's error, if it has one, destroys it and returns the exit status. */
int close_scope(singa_scope *scope);

#endif
