/* Reads PTX into a list of instructions. */
#include "parser.h"

#include <stdlib.h>
#include <string.h>

/* ---- Instructions ---- */

static void emit(ptx_module *module, instruction added)
{
    int count = module->instruction_count++;
    if ((count & (count - 1)) == 0)
        module->instructions = ptx_resize(module->instructions, (2 * count + 1) * sizeof added);
    module->instructions[count] = added;
}

static void emit_to_label(parser *state, instruction branch, const char *name)
{
    add_label(&state->uses, name, state->module->instruction_count);
    emit(state->module, branch);
}

static instruction argument_copy(parser *state, const instruction *call, uint64_t to, uint64_t from,
                                 size_t bytes)
{
    instruction copy = *call;
    copy.flow = ONWARD;
    copy.run = pass_argument;
    copy.offset = (int64_t)bytes;
    copy.operands[0] = constant(state->module, to);
    copy.operands[1] = constant(state->module, from);
    return copy;
}

/* "(result), name, (arguments)". Both sides keep these in local memory. */
static void parse_call(parser *state, instruction call)
{
    const symbol *result = NULL;
    if (skip(state, "(")) {
        result = take_symbol(state, &(int){0});
        expect(state, ")");
        expect(state, ",");
    }
    const ptx_function *callee = ptx_find(state->module->functions, state->token);
    if (!callee)
        ptx_stop("an unknown function", state->token);
    advance(state);
    expect(state, ",");
    expect(state, "(");
    for (int index = result ? 1 : 0; !skip(state, ")"); index++) {
        const symbol *given = take_symbol(state, &(int){0});
        emit(state->module, argument_copy(state, &call, callee->parameters[index].offset,
                                          given->address, given->size));
        skip(state, ",");
    }
    call.operands[0] = callee->return_register;
    emit_to_label(state, call, callee->name);
    if (result)
        emit(state->module, argument_copy(state, &call, result->address,
                                          callee->parameters[0].offset, result->size));
}

/* Braces only group operands, but in a move they pack or unpack. */
static void parse_operands(parser *state, instruction *parsed, bool is_move)
{
    while (!is_at(state, ";")) {
        if (skip(state, "{") && is_move)
            parsed->run = parsed->operand_count ? pack_register : unpack_register;
        bool is_address = skip(state, "[");
        if (parsed->operand_count == MOST_OPERANDS)
            ptx_stop("too many operands", state->token);
        parsed->operands[parsed->operand_count++] = take_operand(state);
        if (is_address) {
            parsed->offset = skip(state, "+") ? (int64_t)take_number(state) : 0;
            expect(state, "]");
        }
        skip(state, "}");
        if (!skip(state, ",") && parsed->flow == SHUFFLE)
            skip(state, "|");
    }
}

/* A table of targets becomes a row of branches, which other threads step over. */
static void parse_label(parser *state, const char *name)
{
    const instruction branch = {.flow = BRANCH, .guard = -1};
    ptx_module *module = state->module;
    if (!skip(state, ".branchtargets")) {
        add_label(&state->labels, name, module->instruction_count);
        return;
    }
    int over = module->instruction_count;
    emit(module, branch);
    add_label(&state->labels, name, module->instruction_count);
    do {
        emit_to_label(state, branch, state->token);
        advance(state);
    } while (skip(state, ","));
    expect(state, ";");
    module->instructions[over].target = module->instruction_count;
}

static void parse_instruction(parser *state)
{
    instruction parsed = {.guard = -1};
    if (skip(state, "@")) {
        parsed.guard_is_negated = skip(state, "!");
        parsed.guard = take_operand(state);
    }
    char name[PTX_NAME_BYTES];
    take_name(state, name);
    if (skip(state, ":")) {
        parse_label(state, name);
        return;
    }
    decode(name, &parsed);
    if (parsed.flow == CALL) {
        parse_call(state, parsed);
    } else if (parsed.flow == BRANCH || parsed.flow == TABLE_BRANCH) {
        if (parsed.flow == TABLE_BRANCH) {
            parsed.operands[0] = take_operand(state);
            expect(state, ",");
        }
        emit_to_label(state, parsed, state->token);
        advance(state);
    } else {
        parse_operands(state, &parsed, strncmp(name, "mov.", 4) == 0);
        if (parsed.flow == RETURN) {
            parsed.flow = state->function->is_kernel ? EXIT : RETURN;
            parsed.operands[0] = state->function->return_register;
        }
        emit(state->module, parsed);
    }
    expect(state, ";");
}

/* After the opening brace. */
static void parse_block(parser *state) // NOLINT(misc-no-recursion)
{
    int outer_count = state->symbol_count;
    while (!skip(state, "}")) {
        if (skip(state, "{")) {
            parse_block(state);
        } else if (strncmp(state->token, ".reg", 4) == 0) {
            advance(state);
            declare_registers(state);
        } else if (!parse_declaration(state)) {
            parse_instruction(state);
        }
    }
    state->symbol_count = outer_count;
}

/* ---- Functions ---- */

static void parse_parameters(parser *state, ptx_function *function)
{
    if (!skip(state, "("))
        return;
    while (skip(state, ".param") && function->parameter_count < PTX_MOST_PARAMETERS) {
        const symbol *added = function->is_kernel
                                  ? declare_variable(state, PARAMETERS, &function->parameter_bytes)
                                  : declare_variable(state, LOCAL, &state->module->local_bytes);
        function->parameters[function->parameter_count].offset =
            function->is_kernel ? as_unsigned(added->address, WINDOW_SHIFT) : added->address;
        function->parameters[function->parameter_count++].size = added->size;
        skip(state, ",");
    }
    expect(state, ")");
}

/* A definition keeps the places that its prototype gave the parameters. */
static ptx_function *enter_function(parser *state, const ptx_function *header, symbol *parameters)
{
    ptx_module *module = state->module;
    ptx_function *function = ptx_find(module->functions, header->name);
    if (function) {
        for (int index = 0; index < function->parameter_count; index++)
            parameters[index].address = function->parameters[index].offset;
        return function;
    }
    function = ptx_resize(NULL, sizeof *function);
    *function = *header;
    function->return_register = module->register_count++;
    function->next = module->functions;
    module->functions = function;
    return function;
}

static void parse_function(parser *state, bool is_kernel)
{
    int outer_count = state->symbol_count;
    size_t outer_shared_bytes = state->shared_bytes;
    ptx_function header = {.module = state->module, .is_kernel = is_kernel};
    parse_parameters(state, &header);
    take_name(state, header.name);
    parse_parameters(state, &header);
    ptx_function *function = enter_function(state, &header, state->symbols + outer_count);
    if (skip(state, ".maxntid"))
        function->most_threads = (int)take_number(state);
    while (*state->token && !is_at(state, ";") && !is_at(state, "{"))
        advance(state);
    if (!skip(state, ";")) {
        advance(state);
        state->function = function;
        function->first_instruction = state->module->instruction_count;
        add_label(&state->labels, function->name, function->first_instruction);
        parse_block(state);
        function->shared_bytes = state->shared_bytes;
    }
    state->shared_bytes = outer_shared_bytes;
    state->symbol_count = outer_count;
}

static void free_labels(label *list)
{
    while (list) {
        label *next = list->next;
        free(list);
        list = next;
    }
}

static void resolve_labels(parser *state)
{
    for (const label *use = state->uses; use; use = use->next) {
        const label *place = state->labels;
        while (place && strcmp(place->name, use->name) != 0)
            place = place->next;
        if (!place)
            ptx_stop("an unknown label", use->name);
        state->module->instructions[use->instruction].target = place->instruction;
    }
    free_labels(state->uses);
    free_labels(state->labels);
}

ptx_module *ptx_parse(const char *text)
{
    ptx_module *module = ptx_resize(NULL, sizeof *module);
    *module = (ptx_module){.register_count = FIXED_REGISTERS};
    parser *state = ptx_resize(NULL, sizeof *state);
    *state = (parser){.rest = text, .module = module};
    advance(state);
    while (*state->token) {
        if (skip(state, ".target")) {
            module->target = (int)strtol(state->token + strlen("sm_"), NULL, 10);
            advance(state);
        } else if (skip(state, ".version") || skip(state, ".address_size")) {
            advance(state);
        } else if (skip(state, ".entry")) {
            parse_function(state, true);
        } else if (skip(state, ".func")) {
            parse_function(state, false);
        } else if (!parse_declaration(state)) {
            expect(state, ".visible");
        }
    }
    resolve_labels(state);
    free(state);
    return module;
}

void ptx_free_functions(ptx_function *list)
{
    while (list) {
        ptx_function *next = list->next;
        free(list);
        list = next;
    }
}

void ptx_free(ptx_module *module)
{
    ptx_free_functions(module->functions);
    free(module->instructions);
    free(module->constants);
    free(module->tables);
    free(module);
}

int ptx_target(const ptx_module *module)
{
    return module->target;
}

ptx_function *ptx_functions(const ptx_module *module)
{
    return module->functions;
}

ptx_function *ptx_find(ptx_function *list, const char *name)
{
    while (list && strcmp(list->name, name) != 0)
        list = list->next;
    return list;
}
