/* The ops of this folder. */
#include "recipe.h"

const op_row product_ops[] = {{0}};
