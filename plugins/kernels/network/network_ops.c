/* The ops of this folder. */
#include "recipe.h"

const op_row network_ops[] = {{0}};
