/* From an instruction's name to its operation and modifiers. */
#include "machine.h"

#include <ctype.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct meaning {
    const char *word;
    int value;
} meaning;

static const meaning relations[] = {
    {"eq", EQUAL},
    {"ne", LESS | GREATER},
    {"lt", LESS},
    {"le", LESS | EQUAL},
    {"gt", GREATER},
    {"ge", GREATER | EQUAL},
    {"equ", EQUAL | UNORDERED},
    {"neu", LESS | GREATER | UNORDERED},
    {"ltu", LESS | UNORDERED},
    {"leu", LESS | EQUAL | UNORDERED},
    {"gtu", GREATER | UNORDERED},
    {"geu", GREATER | EQUAL | UNORDERED},
    {"num", LESS | EQUAL | GREATER},
    {"nan", UNORDERED},
    {NULL, 0},
};

static const meaning roundings[] = {
    {"rn", FE_TONEAREST}, {"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD},
    {"rp", FE_UPWARD},    {"rni", FE_TONEAREST}, {"rzi", FE_TOWARDZERO},
    {"rmi", FE_DOWNWARD}, {"rpi", FE_UPWARD},    {NULL, 0},
};

static const meaning flows[] = {
    {"bra", BRANCH},       {"brx.idx", TABLE_BRANCH},  {"call", CALL}, {"ret", RETURN},
    {"bar.sync", BARRIER}, {"shfl.sync.idx", SHUFFLE}, {NULL, 0},
};

/* These change nothing here. The operands show a vector's length, and an address its window. */
static const meaning hints[] = {
    {"approx", 0}, {"full", 0},  {"uni", 0},   {"nc", 0}, {"volatile", 0}, {"global", 0},
    {"local", 0},  {"param", 0}, {"const", 0}, {"v2", 0}, {"v4", 0},       {NULL, 0},
};

static bool look_up(const meaning *table, const char *word, int *value)
{
    while (table->word && strcmp(table->word, word) != 0)
        table++;
    if (table->word)
        *value = table->value;
    return table->word != NULL;
}

type type_named(const char *word)
{
    static const kind kinds[] = {UNSIGNED, UNSIGNED, SIGNED, REAL};
    static const char letters[] = "busf";
    if (strcmp(word, "pred") == 0)
        return (type){UNSIGNED, 1};
    if (strcmp(word, "bf16") == 0)
        return (type){BRAIN_FLOAT, 16};
    const char *letter = *word ? strchr(letters, *word) : NULL;
    char *end = NULL;
    int bits = letter && isdigit(word[1]) ? (int)strtol(word + 1, &end, 10) : 0;
    return bits && !*end ? (type){kinds[letter - letters], bits} : (type){UNTYPED, 0};
}

static bool take_modifier(const char *word, instruction *decoded)
{
    type named = type_named(word);
    if (named.kind != UNTYPED)
        *(decoded->type.kind == UNTYPED ? &decoded->type : &decoded->source_type) = named;
    else if (look_up(roundings, word, &decoded->rounding))
        decoded->to_integer = word[2] == 'i';
    else if (strcmp(word, "ftz") == 0)
        decoded->flushes = true;
    else if (strcmp(word, "sat") == 0)
        decoded->saturates = true;
    else if (strcmp(word, "shared") == 0)
        decoded->is_shared = true;
    else
        return look_up(relations, word, &decoded->relations) || look_up(hints, word, &(int){0});
    return true;
}

static operation *find_operation(const operation_row *row, const char *name, type of)
{
    while (row->name && strcmp(row->name, name) != 0)
        row++;
    if (of.kind != REAL || of.bits == 16)
        return row->on_integers;
    return of.bits == 32 ? row->on_floats : row->on_doubles;
}

void decode(const char *name, instruction *decoded)
{
    char words[PTX_NAME_BYTES];
    char stem[PTX_NAME_BYTES] = ""; /* the words that are no modifiers, as in "mul.hi" */
    char *end = stem;
    char *rest = NULL;
    snprintf(words, sizeof words, "%s", name);
    decoded->rounding = FE_TONEAREST;
    for (char *word = strtok_r(words, ".", &rest); word; word = strtok_r(NULL, ".", &rest))
        if (end == stem || !take_modifier(word, decoded))
            end = stpcpy(stpcpy(end, end == stem ? "" : "."), word);

    int way = ONWARD;
    look_up(flows, stem, &way);
    decoded->flow = way;
    decoded->run = find_operation(arithmetic_operations, stem, decoded->type);
    if (!decoded->run)
        decoded->run = find_operation(memory_operations, stem, decoded->type);
    if (!decoded->run && way == ONWARD)
        ptx_stop("an unknown instruction", name);
}
