/* Checks a backend's ops against plain references, through the public headers alone.
 * An op and a number identify a case, which is the same on every machine. */
#ifndef SINGA_CONFORM_H
#define SINGA_CONFORM_H

#include <singa/extend.h>

typedef enum conform_outcome { CONFORM_PASSED, CONFORM_FAILED, CONFORM_DECLINED } conform_outcome;

typedef struct conform_result {
    conform_outcome outcome;
    char description[4096]; /* one line: the parameters and the operands */
    char reason[512];       /* why the case failed or was declined */
    /* The scope's own plugin's kernel for this very op, or "" if none ran: the call was empty,
     * decomposed or served by another plugin. */
    char implementation[64];
    bool is_empty; /* an operand has no elements, so the core may need no kernel of this op */
} conform_result;

typedef struct conform_op {
    singa_op op;
    int cases; /* so many in a row, from any multiple of this, cover the op's forms */
} conform_op;

/* Stands for the checks of the Device contract where an op is expected. */
#define CONFORM_DEVICE ((singa_op)0)

/* The op's name, or "device". */
const char *conform_name(singa_op op);

/* The device, the ops in the order of their numbers, then NULL. */
const conform_op *conform_op_at(size_t index);

/* Runs one case. A strict scope tests its plugin's own kernels, and any other tests fallback too.
 * Restarts the scope's profile, and leaves neither tensors nor an error behind.
 * `announce`, unless NULL, is given the description before each call that might crash. */
typedef void (*conform_announcer)(const char *description);
conform_result conform_run(singa_scope *scope, singa_op op, int case_number,
                           conform_announcer announce);

#endif
