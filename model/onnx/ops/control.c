/* The ops that run subgraphs: If, Loop and Scan. A subgraph's values lie in its node's own frame.
 */
#include "onnx/frame.h"
#include "onnx/model.h"

#include <inttypes.h>
#include <singa/functions.h>
#include <stdlib.h>

static const struct onnx_graph *subgraph(const struct onnx_node *node, const char *name)
{
    return onnx_attribute(node, name)->graph;
}

static void set_output(struct onnx_call *call, size_t index, const struct onnx_datum *datum)
{
    struct onnx_frame *frame = call->frame;
    if (onnx_has_output(call, index))
        onnx_datum_copy(frame, &frame->data[call->node->outputs[index]->index], datum);
}

/* ---- If ---- */

static singa_tensor *run_if(singa_scope *scope, struct onnx_call *call)
{
    bool holds = onnx_input_integer(call, 0, 0) != 0;
    const struct onnx_graph *branch = subgraph(call->node, holds ? "then_branch" : "else_branch");
    onnx_run_graph(call->frame, branch);
    for (size_t index = 0; index < branch->output_count && !failed(scope); index++)
        set_output(call, index, onnx_datum_of(call->frame, branch->outputs[index]));
    return NULL;
}

static void check_if(struct onnx_problems *problems, const struct onnx_node *node)
{
    const struct onnx_graph *branch;
    for (size_t position = 0; (branch = onnx_next_subgraph(node, &position));)
        if (branch->input_count > 0 || branch->output_count < node->output_count)
            onnx_refuse(problems, node, "a branch that has inputs, or too few outputs");
}

/* ---- What Loop and Scan share ---- */

/* The body's first outputs are carried to its next run, and the others are gathered. */
struct iteration {
    struct onnx_call *call;
    const struct onnx_graph *body;
    struct onnx_value *const *carried_inputs;
    size_t carried_count;
    struct onnx_datum *results; /* for each of the body's outputs; gathered ones as sequences */
    size_t capacity;            /* of those sequences */
    size_t runs;
};

static struct iteration begin(struct onnx_call *call, size_t first_carried, size_t carried_count)
{
    const struct onnx_graph *body = subgraph(call->node, "body");
    struct iteration iteration = {call, body, body->inputs + first_carried, carried_count};
    iteration.results = onnx_scratch(call, body->output_count, sizeof *iteration.results);
    for (size_t index = 0; iteration.results && index < carried_count; index++)
        if (onnx_has_input(call, first_carried + index))
            onnx_datum_copy(call->frame, &iteration.results[index],
                            onnx_datum_of(call->frame, call->node->inputs[first_carried + index]));
    return iteration;
}

static void make_room(struct iteration *iteration)
{
    if (iteration->runs < iteration->capacity)
        return;
    iteration->capacity = 2 * iteration->capacity + 16;
    for (size_t index = iteration->carried_count; index < iteration->body->output_count; index++) {
        struct onnx_datum *list = &iteration->results[index];
        void *items = reallocarray((void *)list->items, iteration->capacity, sizeof *list->items);
        if (items)
            list->items = (singa_tensor **)items;
        else
            out_of_memory(iteration->call->scope);
    }
}

/* Runs the body once. The caller has set its inputs that are not carried. */
static void step(struct iteration *iteration)
{
    struct onnx_frame *frame = iteration->call->frame;
    const struct onnx_graph *body = iteration->body;
    for (size_t index = 0; index < iteration->carried_count; index++)
        onnx_datum_copy(frame, &frame->data[iteration->carried_inputs[index]->index],
                        &iteration->results[index]);
    onnx_run_graph(frame, body);
    make_room(iteration);
    for (size_t index = 0; index < body->output_count && !failed(frame->device); index++) {
        struct onnx_datum *output = onnx_datum_of(frame, body->outputs[index]);
        struct onnx_datum *result = &iteration->results[index];
        if (index < iteration->carried_count)
            onnx_datum_copy(frame, result, output);
        else
            result->items[result->item_count++] =
                singa_retain(onnx_datum_tensor(frame, output, frame->device));
    }
    iteration->runs++;
}

static int64_t entry_or_zero(const struct onnx_node *node, const char *name, size_t index)
{
    struct onnx_integers list = onnx_integers(node, name);
    return index < list.count ? list.values[index] : 0;
}

/* With no run to show it, a result has the shape that the body declares, with 0 for any gap. */
static singa_tensor *stack_nothing(singa_scope *scope, const singa_port *port, int64_t axis)
{
    singa_shape shape = port->shape.rank < 0 ? SINGA_SCALAR_SHAPE : port->shape;
    for (int index = 0; index < shape.rank; index++)
        shape.sizes[index] = shape.sizes[index] < 0 ? 0 : shape.sizes[index];
    int position = onnx_axis(scope, axis, shape.rank + 1);
    singa_tensor *one = singa_unsqueeze(scope, singa_empty(scope, port->dtype, shape), position);
    return singa_slice(scope, one, position, 0, 0, 1);
}

static singa_tensor *stack(const struct iteration *iteration, size_t index)
{
    singa_scope *scope = iteration->call->scope;
    const struct onnx_node *node = iteration->call->node;
    const struct onnx_datum *list = &iteration->results[index];
    size_t number = index - iteration->carried_count;
    int64_t axis = entry_or_zero(node, "scan_output_axes", number);
    if (list->item_count == 0)
        return stack_nothing(scope, &iteration->body->output_ports[index], axis);
    int position = onnx_axis(scope, axis, singa_tensor_rank(list->items[0]) + 1);
    singa_tensor *y = singa_stack(scope, list->items, list->item_count, position);
    return entry_or_zero(node, "scan_output_directions", number) ? singa_flip(scope, y, position)
                                                                 : y;
}

/* The node's outputs are the body's from `first` on. */
static void end(struct iteration *iteration, size_t first)
{
    struct onnx_call *call = iteration->call;
    for (size_t index = 0; iteration->results && index < iteration->body->output_count; index++) {
        if (index >= iteration->carried_count)
            onnx_set_output(call, index - first, stack(iteration, index));
        else if (index >= first)
            set_output(call, index - first, &iteration->results[index]);
        onnx_datum_clear(&iteration->results[index]);
    }
}

/* ---- Loop, whose condition is the first carried value ---- */

static bool holds(struct onnx_call *call, struct onnx_datum *condition)
{
    size_t count;
    const int64_t *values = onnx_datum_read(call, condition, SINGA_INT64, &count);
    if (count != 1)
        singa_fail(call->scope, SINGA_ERROR_ARGUMENT, "the condition has %zu elements", count);
    return count == 1 && values[0] != 0;
}

static singa_tensor *run_loop(singa_scope *scope, struct onnx_call *call)
{
    struct onnx_frame *frame = call->frame;
    int64_t most = onnx_input_integer(call, 0, INT64_MAX);
    struct iteration iteration = begin(call, 1, subgraph(call->node, "body")->input_count - 1);
    for (int64_t number = 0; number < most && !failed(scope); number++) {
        /* A call of its own lets each turn's scratch go, however long the loop is. */
        struct onnx_call turn = {.node = call->node, .scope = scope, .frame = frame};
        singa_mark device_mark = singa_scope_mark(scope);
        singa_mark host_mark = singa_scope_mark(frame->host);
        if (!onnx_has_input(call, 1))
            onnx_datum_from(frame, iteration.results, SINGA_BOOL, SINGA_SCALAR_SHAPE,
                            &(bool){true});
        bool goes_on = holds(&turn, iteration.results);
        if (goes_on) {
            onnx_datum_from(frame, &frame->data[iteration.body->inputs[0]->index], SINGA_INT64,
                            SINGA_SCALAR_SHAPE, &number);
            step(&iteration);
        }
        onnx_free_scratch(&turn);
        singa_scope_unwind(frame->host, host_mark, NULL);
        singa_scope_unwind(scope, device_mark, NULL);
        if (!goes_on)
            break;
    }
    end(&iteration, 1);
    return NULL;
}

static void check_loop(struct onnx_problems *problems, const struct onnx_node *node)
{
    const struct onnx_graph *body = subgraph(node, "body");
    size_t inputs = node->input_count < 2 ? 2 : node->input_count;
    if (body->input_count != inputs || body->output_count < inputs - 1 ||
        body->output_count <= node->output_count)
        onnx_refuse(problems, node, "a body whose inputs and outputs are not the node's");
    if (node->input_count == 0 || (!node->inputs[0] && !node->inputs[1]))
        onnx_refuse(problems, node, "neither a count nor a condition");
    for (size_t index = 2; index < node->input_count; index++)
        if (!node->inputs[index])
            onnx_refuse(problems, node, "no input %zu", index);
}

/* ---- Scan ---- */

static int scan_axis(struct onnx_call *call, size_t first, size_t number)
{
    int rank = singa_tensor_rank(onnx_input(call, first + number));
    return onnx_axis(call->scope, entry_or_zero(call->node, "scan_input_axes", number), rank);
}

static singa_tensor *run_scan(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    struct onnx_frame *frame = call->frame;
    size_t scanned = onnx_integer(node, "num_scan_inputs", 0);
    size_t first = node->input_count - scanned;
    int64_t length = singa_tensor_size(onnx_input(call, first), scan_axis(call, first, 0));
    for (size_t number = 1; number < scanned; number++) {
        singa_tensor *x = onnx_input(call, first + number);
        if (singa_tensor_size(x, scan_axis(call, first, number)) != length)
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "input %zu, %s, has not %" PRId64 " steps",
                       first + number, singa_format_shape(singa_tensor_shape(x)).text, length);
    }

    struct iteration iteration = begin(call, 0, first);
    for (int64_t time = 0; time < length && !failed(scope); time++) {
        singa_mark mark = singa_scope_mark(scope);
        for (size_t number = 0; number < scanned; number++) {
            bool is_reversed = entry_or_zero(node, "scan_input_directions", number);
            struct onnx_datum slice = {singa_select(scope, onnx_input(call, first + number),
                                                    scan_axis(call, first, number),
                                                    is_reversed ? length - 1 - time : time)};
            onnx_datum_copy(frame, &frame->data[iteration.body->inputs[first + number]->index],
                            &slice);
        }
        step(&iteration);
        singa_scope_unwind(scope, mark, NULL);
    }
    end(&iteration, 0);
    return NULL;
}

static void check_length(struct onnx_problems *problems, const struct onnx_node *node,
                         const char *name, size_t count)
{
    struct onnx_integers list = onnx_integers(node, name);
    if (list.values && list.count != count)
        onnx_refuse(problems, node, "%zu %s for %zu", list.count, name, count);
}

static void check_scan(struct onnx_problems *problems, const struct onnx_node *node)
{
    const struct onnx_graph *body = subgraph(node, "body");
    int64_t scanned = onnx_integer(node, "num_scan_inputs", 0);
    if (scanned < 1 || (size_t)scanned > node->input_count) {
        onnx_refuse(problems, node, "num_scan_inputs = %" PRId64, scanned);
        return;
    }
    size_t carried = node->input_count - scanned;
    if (body->input_count != node->input_count || body->output_count < carried ||
        body->output_count < node->output_count) {
        onnx_refuse(problems, node, "a body whose inputs and outputs are not the node's");
        return;
    }
    check_length(problems, node, "scan_input_axes", scanned);
    check_length(problems, node, "scan_input_directions", scanned);
    check_length(problems, node, "scan_output_axes", body->output_count - carried);
    check_length(problems, node, "scan_output_directions", body->output_count - carried);
}

const struct onnx_op onnx_control_ops[] = {
    {"If", run_if, "x", ONNX_MANY, .check = check_if,
     .rules = ONNX_RULES({"then_branch", ONNX_GRAPH, .is_required = true},
                         {"else_branch", ONNX_GRAPH, .is_required = true})},
    {"Loop", run_loop, "XXP*", ONNX_MANY, .check = check_loop,
     .rules = ONNX_RULES({"body", ONNX_GRAPH, .is_required = true}),
     .limits = "neither a count nor a condition"},
    {"Scan", run_scan, "p*", ONNX_MANY, .since = 9, .check = check_scan,
     .rules = ONNX_RULES(
         {"body", ONNX_GRAPH, .is_required = true},
         {"num_scan_inputs", ONNX_INTEGER, .is_required = true}, {"scan_input_axes", ONNX_INTEGERS},
         {"scan_input_directions", ONNX_INTEGERS, "0|1"}, {"scan_output_axes", ONNX_INTEGERS},
         {"scan_output_directions", ONNX_INTEGERS, "0|1"})},
    {0},
};
