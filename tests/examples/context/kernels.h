/* For docs/kernels.md: the planners' header, and a prelude that makes the dialect C, with a float32
 * operand x. */
#include "recipe.h"

#define KERNEL
#define INLINE static inline
#define GLOBAL
#define VECTOR_WIDTH 1
typedef unsigned long ulong;
extern const long GROUP_ID, GROUP_COUNT, GROUP_SIZE, LOCAL_ID;
int atomic_xchg(int *place, int value);
#include "dialect/common.cl"

typedef float x_stored, x_value;
#define x_widen
#define x_narrow
#define NAMED(word) x_##word
#include "dialect/operand.cl"

extern const char FOLDER_scale_source[];
