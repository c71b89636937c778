/* A recording is a flat list of prepared kernels over numbered storages. Ending it prunes the list,
 * fuses it, lays the temporaries out in an arena, and leaves a plan. */
#ifndef CORE_GRAPH_H
#define CORE_GRAPH_H

#include "ops/op.h"

enum { NO_VALUE = -1 };

struct value {
    struct storage *storage; /* the recording holds one reference */
    bool temporary;          /* nothing outside the recording can see it; known at the end */

    /* From count_uses. A node counts once, however many of its operands name the value. */
    int readers;
    int writers;
    size_t first_node;
    size_t last_node;

    bool feeds_hook; /* only while hooks.c moves one */
    size_t arena_offset;
};

struct operand {
    int value; /* NO_VALUE where absent */
    struct view view;
};

/* The operands are the inputs, the state read, the outputs and the state written, so that the reads
 * come first and the writes last. Outputs that an op updates count as writes alone; that is enough,
 * since no pass takes a write to end what a value held. */
struct node {
    struct kernel *kernel;
    singa_hook hook; /* if it has a function, there is no kernel or op, and one output */
    singa_op op;
    union parameters parameters;
    int input_count;
    int output_count;
    size_t scratch_offset;
    struct operand operands[];
};

struct recording {
    singa_mark mark;
    struct node **nodes; /* a pass may leave NULL for a node that it removed */
    size_t node_count;
    size_t node_capacity;
    struct value *values;
    size_t value_count;
    size_t value_capacity;
    int *outside_values; /* those that existed before the recording */
    size_t outside_count;
    size_t outside_capacity;
    bool has_hooks;
};

static inline int node_read_count(const struct node *node)
{
    return node->input_count + 1;
}

static inline int node_operand_count(const struct node *node)
{
    return node->input_count + node->output_count + 2;
}

static inline struct operand *node_output(struct node *node, int slot)
{
    return &node->operands[node_read_count(node) + slot];
}

/* ---- record.c ---- */

bool recording_add_pending(struct failure *failure, struct recording *recording,
                           struct storage *storage);
void recording_add_call(struct call *call, struct kernel *kernel);
void recording_add_hook(singa_scope *scope, const singa_hook *hook, const singa_tensor *tensor);
void recording_destroy(struct recording *recording);

/* With every operand absent, and no kernel. */
struct node *node_create(struct failure *failure, singa_op op, int input_count, int output_count);
void node_destroy(struct node *node);

/* ---- prune.c ---- */

/* Closes the gaps that removed nodes left, and brings each value's counts up to date. */
void count_uses(struct recording *recording);
bool prune(struct failure *failure, struct recording *recording);

/* ---- pool_gate.c ---- */

bool move_pool_gates(singa_scope *scope, struct recording *recording);

/* ---- fuse.c ---- */

bool fuse(singa_scope *scope, struct recording *recording);
bool writes_what_other_uses(const struct node *node, const struct node *other);

/* ---- hooks.c ---- */

void arrange_hooks(struct recording *recording);

/* ---- merge.c: a node that does the work of two, where `consumer` alone reads what `producer`
 * alone writes. Each returns NULL if it does not apply or `failure` is set. ---- */

typedef struct node *merge_rule(struct failure *failure, struct node *producer,
                                struct node *consumer);
merge_rule merge_into_epilogue, merge_into_gate, merge_into_destination, merge_programs;

/* ---- arena.c ---- */

struct arena_range {
    size_t offset;
    size_t bytes;
    size_t first_node;
    size_t last_node;
    size_t *owner; /* where the offset goes; valid only during the layout */
};

struct arena_layout {
    size_t bytes;
    size_t live_bytes;
    struct arena_range *ranges; /* the caller frees them */
    size_t range_count;
};

/* Sets the offset of each temporary and each node's scratch. */
bool lay_out_arena(singa_scope *scope, struct recording *recording, struct arena_layout *layout);

#endif
