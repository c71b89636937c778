/* What the parser makes, and the state of the machine that runs it. */
#ifndef SINGA_TESTS_PTX_MACHINE_H
#define SINGA_TESTS_PTX_MACHINE_H

#include "ptx.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum { LANES = 32, MOST_OPERANDS = 20 };

/* An address's top byte says what it points into. */
enum { WINDOW_SHIFT = 56 };
typedef enum window { GLOBAL, SHARED, LOCAL, PARAMETERS, TABLES } window;

static inline uint64_t address_in(window where, uint64_t offset)
{
    return ((uint64_t)where << WINDOW_SHIFT) + offset;
}

/* A register, for each thread of a warp. The bits above an instruction's type are garbage. */
typedef uint64_t lanes[LANES];
enum { THREAD_ID, GROUP_ID, GROUP_COUNT, CARRY, FIXED_REGISTERS };

typedef enum kind { UNTYPED, UNSIGNED, SIGNED, REAL, BRAIN_FLOAT } kind;
typedef struct type {
    kind kind;
    int bits;
} type;

/* How two values compare, as bits. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

typedef enum flow { ONWARD, BRANCH, TABLE_BRANCH, CALL, RETURN, EXIT, BARRIER, SHUFFLE } flow;

typedef struct instruction instruction;
typedef struct warp warp;
/* `mask` has a bit for each lane that takes part, and `values` has each operand's register. */
typedef void operation(instruction *self, warp *threads, uint32_t mask, uint64_t *const *values);

struct instruction {
    operation *run;
    flow flow;
    type type;
    type source_type; /* of a conversion */
    int relations;    /* for which a comparison is true */
    int rounding;     /* as in <fenv.h> */
    bool to_integer;  /* a float is rounded to a whole number */
    bool flushes;
    bool saturates;
    bool is_shared; /* its address is an offset into shared memory */
    int guard;      /* a register, or -1 */
    bool guard_is_negated;
    int target;
    int64_t offset;   /* added to the address */
    ptx_range recent; /* the allocation that it last touched */
    int operand_count;
    int operands[MOST_OPERANDS]; /* a register, or the complement of a constant's index */
};

struct ptx_module {
    int target;
    ptx_function *functions;
    instruction *instructions;
    int instruction_count;
    lanes *constants;
    int constant_count;
    int register_count;
    size_t local_bytes; /* of a thread, for all functions: none is recursive */
    char *tables;
    size_t table_bytes;
};

typedef struct group {
    const ptx_launch *launch;
    char *shared;
    ptx_outcome outcome;
} group;

struct warp {
    group *group;
    lanes *registers;
    char *local;
    int positions[LANES];
    /* A thread that is in none of these has ended. */
    uint32_t ready;
    uint32_t at_shuffle;
    uint32_t at_barrier;
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `lane`
#define FOR_LANES(lane, mask)                                                                      \
    for (uint32_t rest = (mask), lane = 0; rest && (lane = __builtin_ctz(rest), true);             \
         rest &= rest - 1)
// NOLINTEND(bugprone-macro-parentheses)

static inline uint64_t as_unsigned(uint64_t value, int bits)
{
    return value << (64 - bits) >> (64 - bits);
}

static inline int64_t as_signed(uint64_t value, int bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline uint64_t extended(uint64_t value, type from)
{
    return from.kind == SIGNED ? (uint64_t)as_signed(value, from.bits)
                               : as_unsigned(value, from.bits);
}

_Noreturn void ptx_stop(const char *problem, const char *subject);
void *ptx_resize(void *memory, size_t bytes);

/* decode.c. Fills in all that a name such as "fma.rz.f32" says. */
void decode(const char *name, instruction *decoded);
type type_named(const char *word);

/* Each table ends with a NULL name. A row is for the first type that its name has. */
typedef struct operation_row {
    const char *name;
    operation *on_integers;
    operation *on_floats;
    operation *on_doubles;
} operation_row;

extern const operation_row arithmetic_operations[];
extern const operation_row memory_operations[];

/* Copies `offset` bytes of local memory, to the first operand from the second. */
operation pass_argument;
/* A move between one register and a list of narrower ones. */
operation pack_register;
operation unpack_register;

#endif
