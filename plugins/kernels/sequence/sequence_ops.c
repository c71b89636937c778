/* The ops of this folder. */
#include "recipe.h"

const op_row sequence_ops[] = {{0}};
