/* A layer's settings, through its table of fields: checked, copied, and turned to and from JSON. */
#include "support.h"
#include "tree.h"

#include <stdlib.h>
#include <string.h>

/* ---- The kinds of field. Readers return false for a value of another kind ---- */

static bool read_integer(singa_scope *scope, json_t *value, void *field)
{
    (void)scope;
    *(int64_t *)field = json_integer_value(value);
    return json_is_integer(value);
}

static bool read_real(singa_scope *scope, json_t *value, void *field)
{
    (void)scope;
    *(double *)field = json_number_value(value);
    return json_is_number(value);
}

static bool read_flag(singa_scope *scope, json_t *value, void *field)
{
    (void)scope;
    *(bool *)field = json_is_true(value);
    return json_is_boolean(value);
}

static bool read_pair(singa_scope *scope, json_t *value, void *field)
{
    int64_t *pair = field;
    bool both = json_array_size(value) == 2;
    return read_integer(scope, both ? json_array_get(value, 0) : value, &pair[0]) &&
           read_integer(scope, both ? json_array_get(value, 1) : value, &pair[1]);
}

static bool read_reals(singa_scope *scope, json_t *value, void *field)
{
    singa_reals *reals = field;
    size_t count = json_array_size(value);
    double *values = allocate(scope, count, sizeof *values);
    free((void *)reals->values);
    *reals = (singa_reals){values, count};
    for (size_t index = 0; values && index < count; index++)
        if (!read_real(scope, json_array_get(value, index), &values[index]))
            return false;
    return json_is_array(value);
}

/* An unknown name is left to check_choice, which lists the known ones. */
static bool read_choice(singa_scope *scope, json_t *value, void *field)
{
    (void)scope;
    singa_choice *choice = field;
    choice->index = -1;
    for (int index = 0; json_is_string(value) && choice->names[index]; index++)
        if (strcmp(choice->names[index], json_string_value(value)) == 0)
            choice->index = index;
    return true;
}

static bool read_integers(singa_scope *scope, json_t *value, void *field)
{
    singa_shape *list = field;
    *list = (singa_shape){.rank = 1};
    if (!json_is_array(value))
        return read_integer(scope, value, &list->sizes[0]);
    if (json_array_size(value) > SINGA_MAX_RANK)
        return false;
    list->rank = (int)json_array_size(value);
    for (int index = 0; index < list->rank; index++)
        if (!read_integer(scope, json_array_get(value, index), &list->sizes[index]))
            return false;
    return true;
}

static json_t *write_integer(const void *field)
{
    return json_integer(*(const int64_t *)field);
}

static json_t *write_real(const void *field)
{
    return json_real(*(const double *)field);
}

static json_t *write_flag(const void *field)
{
    return json_boolean(*(const bool *)field);
}

static json_t *write_pair(const void *field)
{
    const int64_t *pair = field;
    return json_pack("[II]", (json_int_t)pair[0], (json_int_t)pair[1]);
}

/* Takes over both. Returns the array, or NULL when memory runs out. */
static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *write_reals(const void *field)
{
    const singa_reals *reals = field;
    json_t *array = json_array();
    for (int64_t index = 0; index < reals->count; index++)
        array = append(array, json_real(reals->values[index]));
    return array;
}

static json_t *write_choice(const void *field)
{
    const singa_choice *choice = field;
    return json_string(choice->names[choice->index]);
}

static json_t *write_integers(const void *field)
{
    const singa_shape *list = field;
    json_t *array = json_array();
    for (int index = 0; index < list->rank; index++)
        array = append(array, json_integer(list->sizes[index]));
    return array;
}

static const struct kind {
    const char *form;
    size_t size;
    bool (*read)(singa_scope *scope, json_t *value, void *field);
    json_t *(*write)(const void *field);
} kinds[] = {
    [SINGA_SETTING_INTEGER] = {"an integer", sizeof(int64_t), read_integer, write_integer},
    [SINGA_SETTING_REAL] = {"a number", sizeof(double), read_real, write_real},
    [SINGA_SETTING_FLAG] = {"true or false", sizeof(bool), read_flag, write_flag},
    [SINGA_SETTING_PAIR] = {"an integer or two", 2 * sizeof(int64_t), read_pair, write_pair},
    [SINGA_SETTING_REALS] = {"a list of numbers", sizeof(singa_reals), read_reals, write_reals},
    [SINGA_SETTING_CHOICE] = {"a name", sizeof(singa_choice), read_choice, write_choice},
    [SINGA_SETTING_INTEGERS] = {"a list of at most 12 integers", sizeof(singa_shape), read_integers,
                                write_integers},
};

/* ---- Fields ---- */

static const singa_setting *first_setting(const singa_layer_type *type)
{
    static const singa_setting end = {0};
    return type->settings ? type->settings : &end;
}

static void *field_of(const singa_setting *setting, const void *settings)
{
    return (char *)settings + setting->offset;
}

/* Gives the field's number at that position, if it has one. */
static bool number_at(const singa_setting *setting, const void *settings, int64_t index,
                      double *number)
{
    const void *field = field_of(setting, settings);
    const singa_reals *reals = field;
    const singa_shape *list = field;
    if ((setting->kind == SINGA_SETTING_INTEGER && index < 1) ||
        (setting->kind == SINGA_SETTING_PAIR && index < 2))
        *number = (double)((const int64_t *)field)[index];
    else if (setting->kind == SINGA_SETTING_REAL && index < 1)
        *number = *(const double *)field;
    else if (setting->kind == SINGA_SETTING_REALS && index < reals->count)
        *number = reals->values[index];
    else if (setting->kind == SINGA_SETTING_INTEGERS && index < list->rank)
        *number = (double)list->sizes[index];
    else
        return false;
    return true;
}

static bool find_out_of_bounds(const singa_setting *setting, const void *settings, double *number)
{
    for (int64_t index = 0; number_at(setting, settings, index, number); index++)
        if (!(*number >= setting->least && *number <= setting->most))
            return true;
    return false;
}

static void check_choice(singa_scope *scope, const char *key, const singa_choice *choice)
{
    struct list names = {0};
    for (int index = 0; choice->names[index]; index++) {
        if (index == choice->index)
            return;
        list_add(&names, "%s", choice->names[index]);
    }
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"%s\" must be one of %s", key, list_text(&names));
}

static void check_setting(singa_scope *scope, const singa_setting *setting, const void *settings)
{
    const singa_shape *list = field_of(setting, settings);
    double number;
    if (setting->kind == SINGA_SETTING_CHOICE)
        check_choice(scope, setting->key, field_of(setting, settings));
    else if (setting->kind == SINGA_SETTING_INTEGERS && (unsigned)list->rank > SINGA_MAX_RANK)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"%s\" must be %s", setting->key,
                   kinds[setting->kind].form);
    else if (find_out_of_bounds(setting, settings, &number))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"%s\" must be from %.10g to %.10g, not %.15g",
                   setting->key, setting->least, setting->most, number);
}

/* A description keeps a layer's settings in one object with the keys that all layers have. */
static void check_key(singa_scope *scope, const singa_setting *setting)
{
    const char *key = setting->key;
    static const char *const taken[] = {"version", "type", "name", "layers", "from", "init"};
    static const char prefix[] = "singa."; /* for those that later versions add */
    for (size_t index = 0; index < COUNT_OF(taken); index++)
        if (strcmp(key, taken[index]) == 0)
            singa_fail(scope, SINGA_ERROR_ARGUMENT,
                       "no setting may be named \"%s\", since descriptions use that key", key);
    if (strncmp(key, prefix, strlen(prefix)) == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "no setting may be named \"%.*s\", since the prefix \"%s\" is reserved",
                   MAX_NAME, key, prefix);
    if (setting->kind == SINGA_SETTING_CHOICE && strcmp(key, "inputs") == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "no setting may be named \"inputs\" and be a choice, since that key is a size");
}

static void check_table(singa_scope *scope, const singa_layer_type *type)
{
    for (const singa_setting *setting = first_setting(type); setting->key; setting++) {
        check_key(scope, setting);
        if ((size_t)setting->kind >= COUNT_OF(kinds) || setting->offset > type->settings_size ||
            kinds[setting->kind].size > type->settings_size - setting->offset)
            singa_fail(scope, SINGA_ERROR_ARGUMENT,
                       "the setting \"%s\" is of no known kind, or lies outside settings_size",
                       setting->key);
    }
}

/* Replaces the values by a copy, or by NULL after an error, so that they can always be freed. */
static void own_reals(singa_scope *scope, const char *key, singa_reals *reals)
{
    if (reals->count < 0 || (reals->count > 0 && !reals->values))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"%s\" has a count but no values", key);
    double *values = allocate(scope, reals->count, sizeof *values);
    if (values && reals->values)
        memcpy(values, reals->values, reals->count * sizeof *values);
    reals->values = values;
}

static void name_choices(singa_scope *scope, const singa_layer_type *type,
                         const singa_setting *setting, singa_choice *choice)
{
    const singa_choice *usual = type->defaults ? field_of(setting, type->defaults) : NULL;
    choice->names = usual ? usual->names : NULL;
    if (!choice->names)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the defaults give no names for \"%s\"",
                   setting->key);
}

static void *finish(singa_scope *scope, const singa_layer_type *type, void *settings)
{
    if (!failed(scope))
        return settings;
    settings_free(type, settings);
    return NULL;
}

static void *duplicate(singa_scope *scope, const singa_layer_type *type, const void *source)
{
    check_table(scope, type);
    void *settings = allocate(scope, 1, type->settings_size);
    if (!settings)
        return NULL;
    if (source)
        memcpy(settings, source, type->settings_size);
    for (const singa_setting *setting = first_setting(type); setting->key; setting++)
        if (setting->kind == SINGA_SETTING_REALS)
            own_reals(scope, setting->key, field_of(setting, settings));
        else if (setting->kind == SINGA_SETTING_CHOICE)
            name_choices(scope, type, setting, field_of(setting, settings));
    return finish(scope, type, settings);
}

/* ---- Whole settings ---- */

void settings_free(const singa_layer_type *type, void *settings)
{
    for (const singa_setting *setting = first_setting(type); settings && setting->key; setting++)
        if (setting->kind == SINGA_SETTING_REALS)
            free((void *)((singa_reals *)field_of(setting, settings))->values);
    free(settings);
}

void *settings_copy(singa_scope *scope, const singa_layer_type *type, const void *given)
{
    void *settings = duplicate(scope, type, given ? given : type->defaults);
    for (const singa_setting *setting = first_setting(type); settings && setting->key; setting++)
        check_setting(scope, setting, settings);
    return finish(scope, type, settings);
}

static void read_setting(singa_scope *scope, const singa_layer_type *type, const char *key,
                         json_t *value, void *settings)
{
    const singa_setting *setting = first_setting(type);
    while (setting->key && strcmp(setting->key, key) != 0)
        setting++;
    if (setting->key) {
        const struct kind *kind = &kinds[setting->kind];
        if (!kind->read(scope, value, field_of(setting, settings)))
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"%s\" must be %s", key, kind->form);
        return;
    }
    struct list keys = {0};
    singa_suggestion meant = {.typed = key};
    for (setting = first_setting(type); setting->key; setting++) {
        list_add(&keys, "%s", setting->key);
        singa_suggestion_offer(&meant, setting->key);
    }
    static const char *const common_keys[] = {"name", "layers", "from", "init"};
    for (size_t index = 0; type->forward && index < COUNT_OF(common_keys); index++)
        singa_suggestion_offer(&meant, common_keys[index]);
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "unknown key \"%.*s\"; it takes %s%s", MAX_NAME, key,
               keys.length ? list_text(&keys) : "no settings", meant.hint);
}

void *settings_read(singa_scope *scope, const singa_layer_type *type, json_t *object)
{
    void *settings = duplicate(scope, type, type->defaults);
    if (!settings)
        return NULL;
    for (void *item = json_object_iter(object); item && !failed(scope);
         item = json_object_iter_next(object, item))
        read_setting(scope, type, json_object_iter_key(item), json_object_iter_value(item),
                     settings);

    double number;
    for (const singa_setting *setting = first_setting(type); setting->key; setting++)
        if (!json_object_get(object, setting->key) &&
            find_out_of_bounds(setting, settings, &number))
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "the key \"%s\" is missing", setting->key);
    return finish(scope, type, settings);
}

bool settings_write(const singa_layer_type *type, const void *settings, json_t *object)
{
    for (const singa_setting *setting = first_setting(type); setting->key; setting++) {
        json_t *value = kinds[setting->kind].write(field_of(setting, settings));
        if (json_object_set_new(object, setting->key, value) != 0)
            return false;
    }
    return true;
}

/* False for a required key, whose default is no value that it may have. */
static bool has_default(const singa_setting *setting, const void *defaults)
{
    const singa_choice *choice = field_of(setting, defaults);
    const singa_shape *list = field_of(setting, defaults);
    if (setting->kind == SINGA_SETTING_CHOICE) {
        for (int index = 0; choice->names[index]; index++)
            if (index == choice->index)
                return true;
        return false;
    }
    if (setting->kind == SINGA_SETTING_INTEGERS && (unsigned)list->rank > SINGA_MAX_RANK)
        return false;
    double number;
    return !find_out_of_bounds(setting, defaults, &number);
}

void settings_add_defaults(singa_scope *scope, const singa_layer_type *type, json_t *object)
{
    void *defaults = duplicate(scope, type, type->defaults);
    for (const singa_setting *setting = first_setting(type); defaults && setting->key; setting++) {
        if (json_object_get(object, setting->key) || !has_default(setting, defaults))
            continue;
        json_t *value = kinds[setting->kind].write(field_of(setting, defaults));
        if (json_object_set_new(object, setting->key, value) != 0)
            out_of_memory(scope);
    }
    settings_free(type, defaults);
}
