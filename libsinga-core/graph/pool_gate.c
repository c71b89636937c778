/* Moves ReLU's gradient from after that of maximum pooling to before it. With y the pooled x,
 *     GATE(POOL_GRADIENT(dy), x) = POOL_GRADIENT(GATE(dy, y))
 * bit for bit, since a cell receives only from the windows whose y it is. The gate then reads the
 * smaller tensor, and can join the epilogue of whatever makes dy. */
#include "dispatch/launch.h"
#include "graph/graph.h"

/* Whether the operand is a temporary from its start, which one node writes. */
static bool is_written_once(const struct recording *recording, const struct operand *operand)
{
    if (operand->value == NO_VALUE)
        return false;
    const struct value *value = &recording->values[operand->value];
    return value->temporary && value->writers == 1 && operand->view.offset == 0;
}

static struct node *writer_of(const struct recording *recording, const struct operand *operand)
{
    return recording->nodes[recording->values[operand->value].first_node];
}

/* GATE(input 0, input 1) and nothing else, in one dtype. */
static bool is_plain_gate(struct node *node)
{
    const singa_instruction *code = node->parameters.pointwise.instructions;
    if (node->op != SINGA_OP_POINTWISE || node->input_count != 2 ||
        node->parameters.pointwise.count != 3)
        return false;
    singa_dtype dtype = node_output(node, 0)->view.dtype;
    for (int index = 0; index < 2; index++)
        if (code[index].function != SINGA_FN_LOAD || (int)code[index].arguments[0] != index ||
            (int)code[2].arguments[index] != index || node->operands[index].view.dtype != dtype ||
            code[index].dtype != singa_dtype_arithmetic(dtype))
            return false;
    return code[2].function == SINGA_FN_GATE;
}

/* The POOL whose gradient `gate` follows, if the two can trade places and keep its kernel. */
static struct node *pool_before(const struct recording *recording, struct node *gate)
{
    const struct operand *link = &gate->operands[0];
    const struct operand *x = &gate->operands[1];
    const struct operand *result = node_output(gate, 0);
    if (!is_written_once(recording, link) || recording->values[link->value].readers != 1 ||
        !is_written_once(recording, x) || !is_written_once(recording, result))
        return NULL;
    struct node *gradient = writer_of(recording, link);
    if (gradient->op != SINGA_OP_POOL_GRADIENT ||
        gradient->parameters.pool.pooling != SINGA_POOLING_MAX)
        return NULL;
    const struct operand *dy = &gradient->operands[0];
    const struct operand *state = &gradient->operands[gradient->input_count];
    if (!is_written_once(recording, state) || !is_written_once(recording, dy) ||
        !view_same_elements(&node_output(gradient, 0)->view, &link->view) ||
        !view_same_layout(&result->view, &link->view) || !view_is_dense(&dy->view) ||
        view_span(&dy->view) > view_span(&link->view))
        return NULL;
    /* Otherwise the gate would remain a kernel of its own. */
    singa_op source = writer_of(recording, dy)->op;
    if (source != SINGA_OP_POINTWISE && !op_definition_of(source)->has_epilogue)
        return NULL;
    struct node *pool = writer_of(recording, state);
    return pool->op == SINGA_OP_POOL && view_same_elements(&pool->operands[0].view, &x->view) &&
                   is_written_once(recording, node_output(pool, 0))
               ? pool
               : NULL;
}

static void move_gate(singa_scope *scope, struct recording *recording, size_t position)
{
    struct node *gate = recording->nodes[position];
    struct node *pool = is_plain_gate(gate) ? pool_before(recording, gate) : NULL;
    if (!pool || is_round_trip(scope->device, gate->kernel))
        return;
    size_t earlier = recording->values[gate->operands[0].value].first_node;
    struct node *gradient = recording->nodes[earlier];
    struct operand dy = gradient->operands[0];
    struct operand y = *node_output(pool, 0);
    /* The storage between the two now holds the gated dy. */
    struct operand link = {gate->operands[0].value, dy.view};
    link.view.storage = gate->operands[0].view.storage;

    struct signature signature = {.op = SINGA_OP_POINTWISE,
                                  .parameters = &gate->parameters,
                                  .input_count = 2,
                                  .output_count = 1,
                                  .views = {&dy.view, &y.view, &link.view}};
    struct kernel *kernel = kernel_find(&scope->failure, gate->kernel->device, &signature);
    if (!kernel)
        return;
    kernel_release(gate->kernel);
    gate->kernel = kernel;
    gradient->operands[0] = link;
    *node_output(gradient, 0) = *node_output(gate, 0);
    gate->operands[0] = dy;
    gate->operands[1] = y;
    *node_output(gate, 0) = link;
    recording->nodes[earlier] = gate;
    recording->nodes[position] = gradient;
    count_uses(recording);
}

bool move_pool_gates(singa_scope *scope, struct recording *recording)
{
    for (size_t position = 0; position < recording->node_count && !scope_failed(scope); position++)
        move_gate(scope, recording, position);
    return !scope_failed(scope);
}
