/* The functions of pointwise programs, and building a program. */
#ifndef CORE_PROGRAM_H
#define CORE_PROGRAM_H

#include <singa/opset.h>

/* How a function's result type follows from its operands'. */
enum result_kind {
    RESULT_SAME,    /* and it exists for integers */
    RESULT_TRUTH,   /* bool; it exists for integers */
    RESULT_FLOAT,   /* integers become float32 first */
    RESULT_ROUNDED, /* the same; integers are left as they are */
};

struct function_definition {
    const char *name;
    enum result_kind result;
};

/* NULL for an unknown number. */
const struct function_definition *function_definition_of(singa_function function);
bool is_activation(singa_function function);

/* Whether every function in it rounds correctly, so that all plugins give the same bits. */
bool program_is_exact(const singa_pointwise_parameters *program);

/* The type in which an instruction's value is held. */
singa_dtype value_type(const singa_instruction *instruction);

/* Returns the new value's number. Instructions past the limit are only counted, so that one look at
 * `count` afterwards serves. */
int program_append(singa_pointwise_parameters *program, singa_instruction instruction);

#endif
