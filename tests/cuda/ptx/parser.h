/* What the two halves of the parser share. */
#ifndef SINGA_TESTS_PTX_PARSER_H
#define SINGA_TESTS_PTX_PARSER_H

#include "machine.h"

enum { MOST_SYMBOLS = 1024 };

typedef struct symbol {
    char name[PTX_NAME_BYTES];
    int first_register;
    int register_count; /* for %r<9>, 9; for one plain register, 1; for a variable, 0 */
    uint64_t address;
    size_t size;
} symbol;

/* A label's place, or an instruction that names it. */
typedef struct label {
    struct label *next;
    int instruction;
    char name[];
} label;

typedef struct parser {
    const char *rest;
    char token[PTX_NAME_BYTES];
    ptx_module *module;
    ptx_function *function;
    size_t shared_bytes;
    label *labels;
    label *uses;
    int symbol_count;
    symbol symbols[MOST_SYMBOLS];
} parser;

/* words.c */
void advance(parser *state);
bool is_at(const parser *state, const char *text);
bool skip(parser *state, const char *text);
void expect(parser *state, const char *text);
void take_name(parser *state, char name[PTX_NAME_BYTES]);
uint64_t take_number(parser *state);
void add_label(label **list, const char *name, int position);
int constant(ptx_module *module, uint64_t value);
const symbol *take_symbol(parser *state, int *operand);
int take_operand(parser *state);
void declare_registers(parser *state);
symbol *declare_variable(parser *state, window where, size_t *used);
bool parse_declaration(parser *state);

#endif
