/* The four forms of fusion. None changes a bit of any result. */
#include "graph/graph.h"
#include "ops/program.h"

#include <string.h>

/* A node seen as a pointwise program. */
struct program {
    singa_pointwise_parameters code;
    struct operand inputs[SINGA_MAX_PROGRAM_INPUTS];
    int input_count;
    struct operand output;
};

/* A copy that transposes has a kernel of its own, which a program would not match for speed. */
static bool transposes(const struct view *from, const struct view *to)
{
    int axis = view_innermost_axis(to);
    return axis >= 0 && from->strides[axis] != 0 && axis != view_innermost_axis(from);
}

static bool as_program(struct node *node, struct program *program)
{
    *program = (struct program){.input_count = node->input_count, .output = *node_output(node, 0)};
    const struct view *output = &program->output.view;
    if (node->op == SINGA_OP_POINTWISE) {
        program->code = node->parameters.pointwise;
    } else if (node->op == SINGA_OP_COPY && !transposes(&node->operands[0].view, output)) {
        singa_dtype type = singa_dtype_arithmetic(node->operands[0].view.dtype);
        program_append(&program->code, (singa_instruction){SINGA_FN_LOAD, type, {0}, 0});
    } else if (node->op == SINGA_OP_FILL && node->parameters.fill.step == 0 &&
               output->dtype == singa_dtype_arithmetic(output->dtype)) {
        double value = node->parameters.fill.start;
        program_append(&program->code,
                       (singa_instruction){SINGA_FN_CONSTANT, output->dtype, {0}, value});
    } else {
        return false;
    }
    memcpy(program->inputs, node->operands, node->input_count * sizeof node->operands[0]);
    return true;
}

/* Gives `view`, which is walked in step with `from`, the shape in which it walks with `to`. */
static bool redescribe(struct view *view, const struct view *from, const struct view *to)
{
    bool is_constant = view_innermost_axis(view) < 0;
    if (!is_constant && !view_same_layout(view, from))
        return false;
    view->shape = to->shape;
    for (int axis = 0; axis < to->shape.rank; axis++)
        view->strides[axis] = is_constant ? 0 : to->strides[axis];
    return true;
}

/* Makes the program read `link` just as it was written, looking through a reshape or a permutation
 * if its other operands can follow. */
static bool align_with(struct program *program, const struct operand *link)
{
    const struct view *written = &link->view;
    struct view read = {0};
    for (int slot = 0; slot < program->input_count; slot++) {
        if (program->inputs[slot].value != link->value)
            continue;
        if (read.storage && !view_same_elements(&read, &program->inputs[slot].view))
            return false;
        read = program->inputs[slot].view;
    }
    if (view_same_elements(&read, written))
        return true;
    if (read.offset != written->offset || view_span(&read) != view_span(written) ||
        !view_is_dense(&read) || !view_is_dense(written))
        return false;
    for (int slot = 0; slot < program->input_count; slot++)
        if (!redescribe(&program->inputs[slot].view, &read, written))
            return false;
    return redescribe(&program->output.view, &read, written);
}

/* If the program is one function of its inputs, all in one dtype, returns it and those inputs. */
static singa_function as_function(const struct program *program, const struct operand *operands[3])
{
    const singa_instruction *last = &program->code.instructions[program->code.count - 1];
    singa_dtype dtype = program->output.view.dtype;
    if (last->dtype != singa_dtype_arithmetic(dtype))
        return SINGA_FN_NONE;
    for (int index = 0; index < singa_function_arity(last->function); index++) {
        const singa_instruction *source = &program->code.instructions[last->arguments[index]];
        if (source->function != SINGA_FN_LOAD)
            return SINGA_FN_NONE;
        operands[index] = &program->inputs[source->arguments[0]];
        if (operands[index]->view.dtype != dtype)
            return SINGA_FN_NONE;
    }
    return (singa_function)last->function;
}

static struct node *copy_node(struct failure *failure, const struct node *node)
{
    struct node *copy = node_create(failure, node->op, node->input_count, node->output_count);
    if (copy) {
        copy->parameters = node->parameters;
        memcpy(copy->operands, node->operands, node_operand_count(node) * sizeof node->operands[0]);
    }
    return copy;
}

/* The epilogue's stages run in a fixed order, so a function can join only after the last in use. */
enum stage { STAGE_BIAS, STAGE_RESIDUAL, STAGE_ACTIVATION, STAGE_GATE, STAGE_NONE };

static enum stage first_free_stage(const struct node *node)
{
    if (node->operands[SINGA_INPUT_GATE].value != NO_VALUE)
        return STAGE_NONE;
    if (node->parameters.activation)
        return STAGE_GATE;
    if (node->operands[SINGA_INPUT_RESIDUAL].value != NO_VALUE)
        return STAGE_ACTIVATION;
    bool takes_bias =
        node->op == SINGA_OP_MATMUL && node->operands[SINGA_INPUT_BIAS].value == NO_VALUE;
    return takes_bias ? STAGE_BIAS : STAGE_RESIDUAL;
}

/* `*other` receives the operand that the stage needs beside the link. */
static enum stage stage_for(const struct node *producer, const struct operand *link,
                            singa_function function, const struct operand *operands[3],
                            const struct operand **other)
{
    /* A 16-bit result is rounded before the consumer sees it. Only these two do not care. */
    bool is_rounded = link->view.dtype != singa_dtype_arithmetic(link->view.dtype);
    if (is_rounded && function != SINGA_FN_RELU && function != SINGA_FN_GATE)
        return STAGE_NONE;
    if (operands[0] && is_activation(function))
        return operands[0]->value == link->value ? STAGE_ACTIVATION : STAGE_NONE;
    if (!operands[0] || !operands[1] || (function != SINGA_FN_ADD && function != SINGA_FN_GATE))
        return STAGE_NONE;

    bool link_is_first = operands[0]->value == link->value;
    if (link_is_first == (operands[1]->value == link->value))
        return STAGE_NONE;
    *other = operands[link_is_first ? 1 : 0];
    if (function == SINGA_FN_GATE)
        return link_is_first ? STAGE_GATE : STAGE_NONE;
    bool is_bias = view_is_broadcast(&(*other)->view) && first_free_stage(producer) == STAGE_BIAS;
    return is_bias ? STAGE_BIAS : STAGE_RESIDUAL;
}

struct node *merge_into_epilogue(struct failure *failure, struct node *producer,
                                 struct node *consumer)
{
    static const int slots[] = {[STAGE_BIAS] = SINGA_INPUT_BIAS,
                                [STAGE_RESIDUAL] = SINGA_INPUT_RESIDUAL,
                                [STAGE_GATE] = SINGA_INPUT_GATE};
    const struct operand *link = node_output(producer, 0);
    struct program program;
    if (!op_definition_of(producer->op)->has_epilogue || !as_program(consumer, &program) ||
        !align_with(&program, link) || !view_same_layout(&program.output.view, &link->view))
        return NULL;
    const struct operand *operands[3] = {0};
    const struct operand *other = NULL;
    singa_function function = as_function(&program, operands);
    enum stage stage = stage_for(producer, link, function, operands, &other);
    if (stage == STAGE_NONE || stage < first_free_stage(producer))
        return NULL;

    struct node *merged = copy_node(failure, producer);
    if (!merged)
        return NULL;
    *node_output(merged, 0) = program.output;
    if (other)
        merged->operands[slots[stage]] = *other;
    else
        merged->parameters.activation = function;
    return merged;
}

struct node *merge_into_gate(struct failure *failure, struct node *producer, struct node *consumer)
{
    int slot = op_definition_of(consumer->op)->gate_input;
    const struct operand *link = node_output(producer, 0);
    struct program program;
    const struct operand *operands[3] = {0};
    if (!slot || consumer->operands[slot].value != NO_VALUE ||
        !view_same_elements(&consumer->operands[0].view, &link->view) ||
        !as_program(producer, &program) || as_function(&program, operands) != SINGA_FN_GATE)
        return NULL;
    for (int index = 1; index < consumer->input_count; index++)
        if (consumer->operands[index].value == link->value)
            return NULL;

    struct node *merged = copy_node(failure, consumer);
    if (merged) {
        merged->operands[0] = *operands[0];
        merged->operands[slot] = *operands[1];
    }
    return merged;
}

/* Where a copy from the dense `from` to `to` puts the elements of `view`, which fill `from`. Fails
 * if an axis of the view spans several of the copy's. */
static bool follow_copy(struct view *view, const struct view *from, const struct view *to)
{
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int64_t stride = view->strides[axis];
        bool found = view->shape.sizes[axis] == 1;
        for (int outer = 0; !found && outer < from->shape.rank; outer++) {
            int64_t unit = from->strides[outer];
            found = from->shape.sizes[outer] > 1 && stride % unit == 0 &&
                    from->shape.sizes[outer] * unit % (view->shape.sizes[axis] * stride) == 0;
            if (found)
                view->strides[axis] = stride / unit * to->strides[outer];
        }
        if (!found)
            return false;
    }
    view->storage = to->storage;
    view->offset = to->offset;
    return true;
}

struct node *merge_into_destination(struct failure *failure, struct node *producer,
                                    struct node *consumer)
{
    if (consumer->op != SINGA_OP_COPY || !op_definition_of(producer->op)->writes_in_place)
        return NULL;
    const struct view *from = &consumer->operands[0].view;
    const struct operand *to = node_output(consumer, 0);
    for (int slot = 0; slot < producer->output_count; slot++) {
        struct view view = node_output(producer, slot)->view;
        if (node_output(producer, slot)->value != consumer->operands[0].value ||
            view.dtype != to->view.dtype || view.offset != from->offset ||
            view_span(&view) != view_span(from) || !view_is_dense(&view) || !view_is_dense(from) ||
            !follow_copy(&view, from, &to->view))
            continue;
        struct node *merged = copy_node(failure, producer);
        if (merged)
            *node_output(merged, slot) = (struct operand){to->value, view};
        return merged;
    }
    return NULL;
}

/* Inputs past the limit are only counted, as instructions are. */
static int add_input(struct program *program, const struct operand *input)
{
    for (int slot = 0; slot < program->input_count && slot < SINGA_MAX_PROGRAM_INPUTS; slot++)
        if (view_same_elements(&program->inputs[slot].view, &input->view))
            return slot;
    if (program->input_count < SINGA_MAX_PROGRAM_INPUTS)
        program->inputs[program->input_count] = *input;
    return program->input_count++;
}

static int add_cast(struct program *program, int value, singa_dtype dtype)
{
    return program_append(&program->code, (singa_instruction){SINGA_FN_CAST, dtype, {value}, 0});
}

/* What storing the producer's result and loading it again as `loaded` would have given. */
static int add_round_trip(struct program *program, const struct program *producer,
                          singa_dtype loaded)
{
    int value = (int)producer->code.count - 1;
    const singa_instruction *result = &producer->code.instructions[value];
    singa_dtype stored = producer->output.view.dtype;
    singa_dtype held = value_type(result);
    bool is_truth = function_definition_of(result->function)->result == RESULT_TRUTH;
    if (stored != held && !is_truth) {
        value = add_cast(program, value, stored);
        held = singa_dtype_arithmetic(stored);
    }
    return held == loaded ? value : add_cast(program, value, loaded);
}

static void add_consumer(struct program *program, const struct program *producer,
                         const struct program *consumer)
{
    int renumbered[SINGA_MAX_INSTRUCTIONS];
    int value = 0;
    for (int position = 0; position < consumer->code.count; position++) {
        singa_instruction instruction = consumer->code.instructions[position];
        const struct operand *input = NULL;
        if (instruction.function == SINGA_FN_LOAD)
            input = &consumer->inputs[instruction.arguments[0]];
        if (input && input->value == producer->output.value) {
            value = add_round_trip(program, producer, (singa_dtype)instruction.dtype);
        } else {
            if (input)
                instruction.arguments[0] = add_input(program, input);
            for (int index = 0; index < singa_function_arity(instruction.function); index++)
                instruction.arguments[index] = renumbered[instruction.arguments[index]];
            value = program_append(&program->code, instruction);
        }
        renumbered[position] = value;
    }
    /* The result is whatever comes last. */
    if (value != program->code.count - 1)
        add_cast(program, value,
                 value_type(&consumer->code.instructions[consumer->code.count - 1]));
}

struct node *merge_programs(struct failure *failure, struct node *producer, struct node *consumer)
{
    struct program first;
    struct program second;
    if (!as_program(producer, &first) || !as_program(consumer, &second) ||
        !align_with(&second, &first.output))
        return NULL;
    struct program whole = first;
    add_consumer(&whole, &first, &second);
    if (whole.code.count > SINGA_MAX_INSTRUCTIONS || whole.input_count > SINGA_MAX_PROGRAM_INPUTS)
        return NULL;

    struct node *merged = node_create(failure, SINGA_OP_POINTWISE, whole.input_count, 1);
    if (merged) {
        merged->parameters.pointwise = whole.code;
        memcpy(merged->operands, whole.inputs, whole.input_count * sizeof whole.inputs[0]);
        *node_output(merged, 0) = second.output;
    }
    return merged;
}
