/* Reads PTX's tokens, names and declarations. */
#include "parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* ---- Tokens ---- */

static bool is_word_character(char character)
{
    return isalnum(character) || (character && strchr("_$%.", character));
}

void advance(parser *state)
{
    const char *start = state->rest;
    while (isspace(*start) || strncmp(start, "//", 2) == 0)
        start += *start == '/' ? strcspn(start, "\n") : 1;
    const char *end = start;
    while (is_word_character(*end))
        end++;
    if (end == start && *end)
        end++;
    if (end - start >= PTX_NAME_BYTES)
        ptx_stop("too long a name", state->token);
    *(char *)mempcpy(state->token, start, end - start) = '\0';
    state->rest = end;
}

bool is_at(const parser *state, const char *text)
{
    return strcmp(state->token, text) == 0;
}

bool skip(parser *state, const char *text)
{
    bool found = is_at(state, text);
    if (found)
        advance(state);
    return found;
}

void expect(parser *state, const char *text)
{
    if (!skip(state, text))
        ptx_stop("something unexpected", state->token);
}

void take_name(parser *state, char name[PTX_NAME_BYTES])
{
    memcpy(name, state->token, PTX_NAME_BYTES);
    advance(state);
}

/* A float is 0f or 0d, and then its bits in hexadecimal. */
uint64_t take_number(parser *state)
{
    bool negative = skip(state, "-");
    const char *text = state->token;
    if (!isdigit(*text))
        ptx_stop("no number", text);
    bool is_float = text[0] == '0' && text[1] && strchr("fd", text[1]);
    uint64_t value = is_float ? strtoull(text + 2, NULL, 16) : strtoull(text, NULL, 0);
    advance(state);
    return negative ? 0 - value : value;
}

/* ---- Names ---- */

static symbol *add_symbol(parser *state)
{
    if (state->symbol_count == MOST_SYMBOLS)
        ptx_stop("too many names", state->token);
    symbol *added = &state->symbols[state->symbol_count++];
    *added = (symbol){0};
    take_name(state, added->name);
    return added;
}

void add_label(label **list, const char *name, int position)
{
    label *added = ptx_resize(NULL, sizeof *added + strlen(name) + 1);
    *added = (label){*list, position};
    stpcpy(added->name, name);
    *list = added;
}

int constant(ptx_module *module, uint64_t value)
{
    for (int index = 0; index < module->constant_count; index++)
        if (module->constants[index][0] == value)
            return ~index;
    module->constants = ptx_resize(module->constants, (module->constant_count + 1) * sizeof(lanes));
    for (int lane = 0; lane < LANES; lane++)
        module->constants[module->constant_count][lane] = value;
    return ~module->constant_count++;
}

/* Gives the operand that the name stands for: a register, or a variable's address. */
const symbol *take_symbol(parser *state, int *operand)
{
    for (const symbol *known = state->symbols + state->symbol_count; known-- > state->symbols;) {
        size_t length = strlen(known->name);
        const char *digits = state->token + length;
        if (strncmp(known->name, state->token, length) != 0 ||
            (known->register_count > 1 ? !isdigit(*digits) : *digits != '\0'))
            continue;
        *operand = known->register_count ? known->first_register + (int)strtol(digits, NULL, 10)
                                         : constant(state->module, known->address);
        advance(state);
        return known;
    }
    ptx_stop("an unknown name", state->token);
}

int take_operand(parser *state)
{
    static const char *const special[] = {
        [THREAD_ID] = "%tid.x", [GROUP_ID] = "%ctaid.x", [GROUP_COUNT] = "%nctaid.x"};
    for (size_t index = 0; index < LENGTH(special); index++)
        if (skip(state, special[index]))
            return (int)index;
    if (isdigit(*state->token) || is_at(state, "-"))
        return constant(state->module, take_number(state));
    if (skip(state, "_"))
        return state->module->register_count++;
    int operand = 0;
    take_symbol(state, &operand);
    return operand;
}

/* ---- Declarations ---- */

void declare_registers(parser *state)
{
    if (*state->token == '.')
        advance(state);
    do {
        symbol *added = add_symbol(state);
        added->register_count = 1;
        if (skip(state, "<")) {
            added->register_count = (int)take_number(state) + 1;
            expect(state, ">");
        }
        added->first_register = state->module->register_count;
        state->module->register_count += added->register_count;
    } while (skip(state, ","));
    expect(state, ";");
}

/* Reads ".align 8 .b8 name[24]", and places it after the `used` bytes of its window. */
symbol *declare_variable(parser *state, window where, size_t *used)
{
    size_t alignment = skip(state, ".align") ? take_number(state) : 0;
    size_t size = type_named(state->token + 1).bits / 8;
    alignment = alignment ? alignment : size;
    if (!size)
        ptx_stop("an unknown type", state->token);
    advance(state);
    if (skip(state, ".ptr"))
        while (*state->token == '.' || isdigit(*state->token))
            advance(state);
    symbol *added = add_symbol(state);
    added->size = size;
    if (skip(state, "[")) {
        added->size *= take_number(state);
        expect(state, "]");
    }
    *used = (*used + alignment - 1) / alignment * alignment;
    added->address = where == SHARED ? *used : address_in(where, *used);
    *used += added->size;
    return added;
}

static void declare_table(parser *state)
{
    ptx_module *module = state->module;
    size_t size = declare_variable(state, TABLES, &module->table_bytes)->size;
    module->tables = ptx_resize(module->tables, module->table_bytes);
    char *bytes = memset(module->tables + module->table_bytes - size, 0, size);
    if (skip(state, "=")) {
        expect(state, "{");
        for (size_t index = 0; index < size && !is_at(state, "}"); index++) {
            bytes[index] = (char)take_number(state);
            skip(state, ",");
        }
        expect(state, "}");
    }
}

bool parse_declaration(parser *state)
{
    if (skip(state, ".shared"))
        declare_variable(state, SHARED, &state->shared_bytes);
    else if (skip(state, ".local") || skip(state, ".param"))
        declare_variable(state, LOCAL, &state->module->local_bytes);
    else if (skip(state, ".global") || skip(state, ".const"))
        declare_table(state);
    else if (skip(state, ".pragma"))
        while (*state->token && !is_at(state, ";"))
            advance(state);
    else
        return false;
    expect(state, ";");
    return true;
}
