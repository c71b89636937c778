/* What every program has after its prelude: buffers, loops that suit the device, and vectors. */

/* A kernel's parameter for pass_place or pass_array, and the address that it stands for. */
#define BUFFER(name) GLOBAL char *name##_handle, ulong name##_offset
#define ADDRESS(type, name) ((GLOBAL type *)(name##_handle + name##_offset))
#define PRESENT(name) (name##_handle != 0)

#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define UNROLL _Pragma("unroll")
/* For a large function off the hot path. PoCL compiles it once, and a kernel three times. */
#define OUTLINED static __attribute__((noinline))

/* Each of these shares [0, count) out: over the grid's work-items, over its groups, and over one
 * group's work-items. In the CPU style, a group's share of the first two is contiguous. */
#if CPU_STYLE
#define GROUP_SHARE(count) (((count) + GROUP_COUNT - 1) / GROUP_COUNT)
#define FOR_SHARE(index, count, first, step)                                                       \
    for (long index = GROUP_ID * GROUP_SHARE(count) + (first),                                     \
              index##_end = min((long)(count), (GROUP_ID + 1) * GROUP_SHARE(count));               \
         index < index##_end; index += (step))
#define FOR_EACH(index, count) FOR_SHARE(index, count, LOCAL_ID, GROUP_SIZE)
#define FOR_EACH_GROUP(index, count) FOR_SHARE(index, count, 0, 1)
/* On a GPU, a private array stays in registers only if its loops are unrolled. A CPU's compiler
 * does better by vectorising a whole loop, and wastes its time on a short one, as FOR_UP_TO is. */
#define UNROLL_ON_GPU
#define FOR_UP_TO(index, count, most)                                                              \
    _Pragma("clang loop unroll(disable) vectorize(disable)")                                       \
    for (int index = 0; index < (count); index++)
#else
#define FOR_EACH(index, count)                                                                     \
    for (long index = GROUP_ID * GROUP_SIZE + LOCAL_ID; index < (count);                           \
         index += GROUP_COUNT * GROUP_SIZE)
#define FOR_EACH_GROUP(index, count)                                                               \
    for (long index = GROUP_ID; index < (count); index += GROUP_COUNT)
#define UNROLL_ON_GPU UNROLL
#define FOR_UP_TO(index, count, most)                                                              \
    UNROLL for (int index = 0; index < (most); index++) if (index < (count))
#endif
#define FOR_EACH_IN_GROUP(index, count)                                                            \
    for (long index = LOCAL_ID; index < (count); index += GROUP_SIZE)

/* VECTOR_WIDTH floats, with C's operators and fma; (float_vector)(x) repeats a float. The address
 * needs only a float's alignment. */
#define JOINED(first, second) first##second
#define JOIN(first, second) JOINED(first, second)
#if VECTOR_WIDTH == 1
typedef float float_vector;
#define load_vector(address) (*(address))
#define store_vector(address, value) (*(address) = (value))
#else
typedef JOIN(float, VECTOR_WIDTH) float_vector;
#define load_vector(address) JOIN(vload, VECTOR_WIDTH)(0, address)
#define store_vector(address, value) JOIN(vstore, VECTOR_WIDTH)(value, 0, address)
#endif

/* For one 16-byte access on a GPU, through a pointer to this. */
typedef struct ALIGNED(16) four_floats {
    float of[4];
} four_floats;

/* Atomic, since several work-items may meet a bad index at once. */
INLINE void report_fault(GLOBAL int *fault, int op)
{
    atomic_xchg(fault, op);
}

