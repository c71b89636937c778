/* What the fragments of docs/primitives.md take for granted. */
#include <singa/prim.h>

extern singa_prim_plan_options options;
