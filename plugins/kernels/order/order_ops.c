/* The ops of this folder. */
#include "recipe.h"

const op_row order_ops[] = {{0}};
