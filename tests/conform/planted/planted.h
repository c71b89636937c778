/* A backend to be caught out. It runs the cpu plugin's kernels from a queue that does nothing until
 * it must, has every extension, and has the one flaw that PLANTED_FLAW names. */
#ifndef PLANTED_H
#define PLANTED_H

#include <singa/plugin.h>

#include <stdbool.h>

enum { MOST_OPERANDS = 64 };

typedef struct memento {
    singa_buffer place; /* of the first input */
    float value;        /* of its first element */
} memento;

typedef struct kernel {
    singa_op op;
    void *inner;
    int input_count;
    int output_count;
    singa_operand x; /* the first input, or zeros */
    singa_operand y;
    singa_operand packed; /* a product's second input, which is packed as row-major */
    size_t scratch_bytes;
    size_t state_bytes; /* that the kernel saves */
    bool packs;
    bool rounds_to_tf32;
    memento *first_run;
} kernel;

typedef struct job {
    struct job *next;
    void (*perform)(const struct job *self);
    const kernel *kernel;
    singa_arguments arguments; /* but for the two lists */
    singa_buffer inputs[MOST_OPERANDS];
    singa_buffer outputs[MOST_OPERANDS];
    void *destination;
    const void *source;
    size_t bytes;
    void *owned; /* freed once the job is done */
} job;

/* device.c */
extern const singa_plugin *cpu;
extern void *cpu_device;
bool has_flaw(const char *name);
void *address_of(singa_buffer buffer);

/* queue.c. A NULL queue is the default one, and any other is being captured. */
singa_status enqueue(void *queue, const job *wanted);
void drain(void);
extern const singa_timer_extension timer_extension;
extern const singa_capture_extension capture_extension;

/* math.c */
extern singa_math_vtable planted_math;
extern const singa_packing_extension packing_extension;

/* flaws.c: runs the cpu plugin's kernel, wrongly if the flaw is a kernel's. */
void run_with_flaw(const kernel *self, singa_arguments *arguments, singa_buffer *inputs);

#endif
