/* The layers of a net's description, as a table. */
#ifndef SINGA_CLI_LAYER_TABLE_H
#define SINGA_CLI_LAYER_TABLE_H

#include <stdbool.h>

/* Returns whether there are any. `description` may be NULL. */
bool print_layers(const char *description);

#endif
