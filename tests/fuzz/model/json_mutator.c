/* Mutations of JSON. New layers follow their types' tables, so a new type is fuzzed at once. */
#include "json_mutator.h"
#include "dice.h"
#include "layers/builtin.h"
#include "module/reader.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *object_from(blob input)
{
    json_t *value = json_loadb((const char *)input.data, input.size, 0, NULL);
    if (json_is_object(value))
        return value;
    json_decref(value);
    return NULL;
}

/* With the digits and the spaces that the library writes. */
blob text_of(json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    FUZZ_REQUIRE(text);
    blob kept = {(uint8_t *)text, strlen(text)};
    kept.data = (uint8_t *)fuzz_text(kept);
    free(text);
    json_decref(value);
    return kept;
}

singa_shape shape_from(const json_t *sizes)
{
    singa_shape shape = SINGA_SCALAR_SHAPE;
    for (; shape.rank < SINGA_MAX_RANK && json_array_get(sizes, shape.rank); shape.rank++)
        shape.sizes[shape.rank] = json_integer_value(json_array_get(sizes, shape.rank));
    return shape;
}

/* ---- New values ---- */

static const char *any_word(void)
{
    static const char *const words[] = {
        "",         "a",    "b",        "0",          "input",   "shortcut",      "name",
        "from",     "init", "type",     "layers",     "version", "weight",        "*",
        "*bias",    "[a-",  "constant", "uniform",    "normal",  "xavier_normal", "he_uniform",
        "identity", "gain", "slope",    "orthogonal", "fan_out", "lecun_normal",  "value",
        "low",      "high", "mean",     "deviation",  "\x1b[2J", "\xc3\xa9",      "%s%n",
    };
    return ONE_OF(words);
}

static json_t *any_number(bool is_real)
{
    double real = random_real();
    return is_real && isfinite(real) ? json_real(real) : json_integer(random_integer());
}

static json_t *list_of_numbers(size_t count, bool is_real)
{
    json_t *list = json_array();
    while (count-- > 0)
        json_array_append_new(list, one_in(2) ? any_number(is_real) : json_integer(1 + below(3)));
    return list;
}

static json_t *any_setting(const singa_layer_type *type, const singa_setting *setting)
{
    switch (setting->kind) {
    case SINGA_SETTING_FLAG:
        return json_boolean(one_in(2));
    case SINGA_SETTING_REAL:
        return any_number(true);
    case SINGA_SETTING_PAIR:
        return list_of_numbers(2, false);
    case SINGA_SETTING_REALS:
    case SINGA_SETTING_INTEGERS:
        return list_of_numbers(below(one_in(20) ? 15 : 5), setting->kind == SINGA_SETTING_REALS);
    case SINGA_SETTING_CHOICE: {
        const singa_choice *choice = (const void *)((const char *)type->defaults + setting->offset);
        size_t index = 0;
        while (choice->names[index + 1] && !one_in(3))
            index++;
        return json_string(choice->names[index]);
    }
    default:
        return one_in(3) ? any_number(false) : json_integer(1 + below(3));
    }
}

static void change_settings(json_t *layer, size_t one_of)
{
    const singa_layer_type *type = find_layer_type(NULL, layer);
    const singa_setting *setting = type ? type->settings : NULL;
    for (int place = 0; setting && setting[place].key; place++)
        if (one_in(place < 3 ? one_of : 4))
            json_object_set_new(layer, setting[place].key, any_setting(type, &setting[place]));
}

static json_t *any_layer(int depth)
{
    size_t count = 0;
    while (builtin_layer_name(count))
        count++;
    json_t *layer = json_pack("{s:s}", "type", builtin_layer_name(below(count)));
    /* The first keys are those that have no default. */
    change_settings(layer, 1 + below(2));
    if (find_layer_type(NULL, layer)->most_children > 0 && depth < 3)
        json_object_set_new(layer, "layers", json_pack("[o]", any_layer(depth + 1)));
    return layer;
}

/* ---- Choosing a place ---- */

struct place {
    json_t *parent;
    const char *key; /* or NULL in a list */
    size_t index;
    json_t *value;
    bool is_layer;
};

static void choose(json_t *parent, bool holds_layers, struct place *chosen, size_t *seen)
{
    void *member = json_object_iter(parent);
    for (size_t index = 0; member || index < json_array_size(parent); index++) {
        struct place place = {parent, NULL, index, json_array_get(parent, index), holds_layers};
        if (member) {
            place.key = json_object_iter_key(member);
            place.value = json_object_iter_value(member);
            member = json_object_iter_next(parent, member);
        }
        if (one_in(++*seen))
            *chosen = place;
        choose(place.value, place.key && strcmp(place.key, "layers") == 0, chosen, seen);
    }
}

static struct place any_place(json_t *root)
{
    struct place chosen = {0};
    choose(root, false, &chosen, &(size_t){0});
    return chosen;
}

/* ---- Mutations ---- */

static json_t *any_value(json_t *root)
{
    switch (below(7)) {
    case 0:
        return any_number(one_in(2));
    case 1:
        return one_in(3) ? json_null() : json_boolean(one_in(2));
    case 2:
        return list_of_numbers(below(one_in(4) ? 15 : 4), false);
    case 3:
        return json_pack("{s:s}", one_in(2) ? "type" : any_word(), any_word());
    case 4:
        return json_deep_copy(any_place(root).value);
    default:
        return json_string(any_word());
    }
}

static json_t *value_like(json_t *root, struct place place)
{
    if (place.is_layer)
        return any_layer(0);
    if (json_is_number(place.value))
        return any_number(json_is_real(place.value));
    return json_is_boolean(place.value) ? json_boolean(json_is_false(place.value))
                                        : any_value(root);
}

static void replace(struct place place, json_t *value)
{
    if (place.key)
        json_object_set_new(place.parent, place.key, value);
    else
        json_array_set_new(place.parent, place.index, value);
}

static void mutate_once(json_t *root)
{
    struct place place = any_place(root);
    size_t choice = below(10);
    if (!place.parent)
        return;
    if (choice < 4 && place.key && find_layer_type(NULL, place.parent))
        change_settings(place.parent, 4);
    else if (choice < 6)
        replace(place, value_like(root, place));
    else if (choice == 6)
        replace(place, any_value(root));
    else if (choice == 7 && place.key)
        json_object_del(place.parent, place.key);
    else if (choice == 7)
        json_array_remove(place.parent, place.index);
    else if (place.key)
        json_object_set_new(place.parent, any_word(), any_value(root));
    else
        json_array_insert_new(place.parent, place.index, value_like(root, place));
}

size_t mutate_json(blob input, size_t room, unsigned seed)
{
    dice_seed(seed);
    json_t *root = one_in(8) ? NULL : object_from(input);
    if (!root)
        return 0;
    do
        mutate_once(root);
    while (one_in(4));
    blob text = text_of(root);
    if (text.size > room)
        return 0;
    memcpy(input.data, text.data, text.size);
    return text.size;
}
