/* The graph that autograd keeps. A tracked tensor's note is a port of the node that made it, and a
 * node refers to the ports of its inputs. So the graph lives exactly as long as its results do. */
#ifndef MODEL_AUTOGRAD_NODE_H
#define MODEL_AUTOGRAD_NODE_H

#include "support.h"

#include <singa/autograd.h>

#include <stdatomic.h>

/* One output of a node. */
struct port {
    struct node *node;
    singa_dtype dtype;
    singa_shape shape;
    bool column_major; /* in its last two axes */

    /* During a backward pass: the sum so far, and the gradients of slices, still to be added. */
    singa_tensor *gradient;
    struct piece *pieces;
};

/* A detached view, so that a node that keeps its own output does not keep itself alive. */
struct saved {
    singa_tensor *tensor;
    uint64_t version;
};

struct node {
    atomic_long references;
    uint64_t sequence; /* later nodes have higher ones; 0 for a leaf */
    bool queued;
    bool spent;
    struct node *next_dead;

    const char *name;
    const struct rule *rule; /* NULL if there is none */
    void *parameters;
    singa_tensor *state;

    singa_tensor *leaf; /* a detached view of it */
    singa_tensor *leaf_gradient;

    int input_count;
    int output_count;
    struct port **sources; /* one an input; NULL where no gradient is wanted */
    struct saved *saved;   /* one an input, then one an output */
    struct port ports[];
};

/* What a rule works with. Tensors that it did not ask to have saved are NULL. */
struct pass {
    singa_scope *scope;
    const void *parameters;
    singa_tensor *state;
    singa_tensor *const *inputs;
    singa_tensor *const *outputs;
    struct port *const *sources;
    singa_tensor *const *output_gradients; /* NULL for an output that the loss does not use */
    singa_tensor *gradient;                /* of output 0 */
    /* One for each source. It may still be broadcast, and have another dtype. */
    singa_tensor **results;
};

#define INPUT(slot) (UINT64_C(1) << (slot))
#define OUTPUT(slot) (UINT64_C(1) << (MOST_RULE_OPERANDS + (slot)))
enum { MOST_RULE_OPERANDS = SINGA_MAX_CONCAT_INPUTS };

struct rule {
    void (*backward)(const struct pass *pass);
    /* What the gradient of each input needs saved; or a function that says so. */
    uint64_t needs[MOST_RULE_OPERANDS];
    uint64_t (*needs_of)(const singa_call *call, int input);
    bool gives_piece;          /* its result covers only the slice that its parameters name */
    uint32_t constant_outputs; /* a bit for each output that has no gradient */
};

/* rules.c: NULL if the call, as it was made, has no gradient. */
const struct rule *rule_for(const singa_call *call);

uint64_t needs_inputs_and_result(const singa_call *call, int input);

/* node.c */
struct port *port_of(const singa_tensor *tensor);
void node_release(struct node *node);
/* Lets go of the saved tensors and the sources. A node that saved nothing, such as a view of a
 * weight, stays usable. */
void node_spend(struct node *node);

/* Makes a node for a call that has been computed, and tracks its outputs. */
void node_record(singa_scope *scope, const singa_call *call, const char *name,
                 const struct rule *rule);

/* pieces.c. A tensor that is cut into many slices gets one gradient, put together once, and not a
 * whole tensor of zeros for each slice. */
void port_add_piece(singa_scope *scope, struct port *port, const singa_view_parameters *slice,
                    singa_tensor *gradient);
/* Folds the pieces into the port's gradient; after an error, only drops them. */
void port_join_pieces(singa_scope *scope, struct port *port);
void replace_tensor(singa_tensor **place, singa_tensor *tensor);

/* singa_apply_one, with the parameters' size and the count of the inputs worked out. */
#define APPLY(scope, op, parameters, ...)                                                          \
    singa_apply_one(scope, op, parameters, sizeof *(parameters), (singa_tensor *[]){__VA_ARGS__},  \
                    (int)COUNT_OF(((singa_tensor *[]){__VA_ARGS__})))

#endif
