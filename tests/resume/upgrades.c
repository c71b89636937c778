/* A checkpoint resumes if another build wrote it in other words, but not if it means otherwise. */
#include "run.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#define FIXED "singa.checkpoint.fixed"
#define ARCHITECTURE "singa.architecture"
#define CHECKSUM "singa.checkpoint.metadata_checksum"

enum { MAX_ITEMS = 16, MAX_TEXT = 4096 };

static uint32_t checksum_of(singa_metadata pair)
{
    uint32_t checksum = crc32(0, (const Bytef *)pair.key, strlen(pair.key) + 1);
    return crc32(checksum, (const Bytef *)pair.value, strlen(pair.value) + 1);
}

/* Replaces a part of one of the checkpoint's texts, and mends the checksum. */
static void reword(const char *key, const char *part, const char *replacement)
{
    blob file = read_file(NEWEST);
    singa_archive *archive = singa_archive_open_memory(scope, NEWEST, file.data, file.size);
    const char *old = singa_archive_metadata(archive, key);
    const char *found = old ? strstr(old, part) : NULL;
    char text[MAX_TEXT] = "";
    if (CHECK_THAT(found, "%s lacks %s", key, part))
        snprintf(text, sizeof text, "%.*s%s%s", (int)(found - old), old, replacement,
                 found + strlen(part));

    singa_metadata pairs[MAX_ITEMS + 1];
    size_t pair_count = 0;
    uint32_t sum = 0;
    const singa_metadata *pair;
    for (size_t at = 0; at < MAX_ITEMS && (pair = singa_archive_metadata_at(archive, at)); at++) {
        if (strcmp(pair->key, CHECKSUM) == 0)
            continue;
        pairs[pair_count] = strcmp(pair->key, key) == 0 ? (singa_metadata){key, text} : *pair;
        sum += checksum_of(pairs[pair_count++]);
    }
    char digits[sizeof "4294967295"];
    snprintf(digits, sizeof digits, "%lu", (unsigned long)sum);
    pairs[pair_count++] = (singa_metadata){CHECKSUM, digits};

    singa_named_tensor tensors[MAX_ITEMS];
    size_t count = 0;
    const singa_entry *entry;
    for (; count < MAX_ITEMS && (entry = singa_archive_at(archive, count)); count++)
        tensors[count] =
            (singa_named_tensor){entry->name, singa_archive_load(scope, archive, entry->name)};
    singa_save_safetensors(scope, NEWEST, tensors, count, pairs, pair_count);
    singa_archive_close(archive);
}

/* `refusal` is NULL for a checkpoint that must resume. */
static void check_loading(const singa_checkpoint *checkpoint, const char *refusal)
{
    CHECK_EQUAL(singa_load_checkpoint(scope, NEWEST, checkpoint), !refusal);
    if (refusal)
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, refusal);
    CHECK_OK(scope);
    singa_scope_clear_error(scope);
}

static void texts_are_compared_by_their_meaning(void)
{
    static const char preparation[] = "the preparation of the data differs";
    static const char architecture[] = "the model's architecture";
    static const struct {
        const char *key;
        const char *part;
        const char *replacement;
        const char *refusal;
    } cases[] = {
        {FIXED, ":2.5,", ":2.5000000000000000,", NULL},
        {FIXED, ":1.5,", ":1.5000000000000002,", NULL},
        {FIXED, "no values", "nothing but blanks", NULL},
        {FIXED, ":1.5,", ":1.500000001,", preparation},
        {FIXED, "sand", "silt", preparation},
        {FIXED, "\\\"mean\\\":2.5,", "", preparation},
        {FIXED, ":2.5,", ":2.5,,", preparation},
        {ARCHITECTURE, "[0.25]", "[ 25e-2 ]", NULL},
        {ARCHITECTURE, "[0.25]", "[0.25000000000000006]", NULL},
        {ARCHITECTURE, "[0.25]", "[0.250000001]", architecture},
        {ARCHITECTURE, "[0.25]", "[0.25, 0.25]", architecture},
        {ARCHITECTURE, "[0.25]", "[0.25], \"reason\": 1", architecture},
        {ARCHITECTURE, "[0.25]", "[0.25", architecture},
    };
    enter_scratch_folder();
    write_file("plants.csv", BYTES("height,soil,remark,label\n1,sand,,herb\n4,clay,,tree\n"
                                   "4,sand,,tree\n1,clay,,herb\n"));
    singa_dataset *data = singa_dataset_open(scope, "plants.csv", NULL);
    singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    checkpoint.data = data;
    checkpoint.model = singa_scaling_layer(scope, &(double){0.5}, &(double){0.25}, 1);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        singa_save_checkpoint(scope, NEWEST, &checkpoint);
        remove(PREVIOUS);
        reword(cases[index].key, cases[index].part, cases[index].replacement);
        check_loading(&checkpoint, cases[index].refusal);
    }
    singa_module_destroy(checkpoint.model);
    singa_dataset_close(data);
}

/* ---- One layer type, as two releases define it ---- */

struct dial {
    int64_t turns;
    double gain;
    singa_choice side;
};

static const char *const sides[] = {"left", "right", NULL};
static const singa_setting earlier_settings[] = {
    {"turns", SINGA_SETTING_INTEGER, offsetof(struct dial, turns), 0, 9}, {0}};
static const singa_setting later_settings[] = {
    {"gain", SINGA_SETTING_REAL, offsetof(struct dial, gain), 0, 9},
    {"turns", SINGA_SETTING_INTEGER, offsetof(struct dial, turns), 0, 9},
    {"side", SINGA_SETTING_CHOICE, offsetof(struct dial, side), 0, 0},
    {0}};

static singa_tensor *forward_dial(singa_scope *own, const singa_module *module, singa_tensor *x,
                                  singa_mode mode)
{
    (void)module;
    (void)mode;
    return singa_clone(own, x);
}

static singa_layer_type dial_type(const singa_setting *settings, const struct dial *defaults)
{
    return (singa_layer_type){.size = sizeof(singa_layer_type),
                              .name = "dial",
                              .settings = settings,
                              .settings_size = sizeof(struct dial),
                              .defaults = defaults,
                              .forward = forward_dial};
}

static singa_checkpoint checkpoint_of(const singa_layer_type *type, struct dial dial)
{
    singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    checkpoint.model = singa_sequential(scope, singa_relu_layer(scope),
                                        singa_module_create(scope, type, &dial, NULL, 0));
    return checkpoint;
}

static void check_later(struct dial defaults, struct dial dial, const char *refusal)
{
    singa_layer_type later = dial_type(later_settings, &defaults);
    singa_checkpoint checkpoint = checkpoint_of(&later, dial);
    check_loading(&checkpoint, refusal);
    singa_module_destroy(checkpoint.model);
}

static void a_layer_may_gain_a_setting_that_has_a_default(void)
{
    enter_scratch_folder();
    const struct dial usual = {0, 1.5, {1, sides}};
    const struct dial turned = {3, 1.5, {1, sides}};
    singa_layer_type earlier = dial_type(earlier_settings, &usual);
    singa_checkpoint checkpoint = checkpoint_of(&earlier, turned);
    singa_save_checkpoint(scope, NEWEST, &checkpoint);
    singa_module_destroy(checkpoint.model);

    const char *differs = "the model's architecture";
    check_later(usual, turned, NULL);
    check_later(usual, usual, differs);
    check_later(usual, (struct dial){3, 2, {1, sides}}, differs);
    check_later(usual, (struct dial){3, 1.5, {0, sides}}, differs);
    /* Required settings, which have no default to stand in. */
    check_later((struct dial){0, NAN, {1, sides}}, turned, differs);
    check_later((struct dial){0, 1.5, {-1, sides}}, turned, differs);
}

void test_upgrades(void)
{
    TEST(texts_are_compared_by_their_meaning);
    TEST(a_layer_may_gain_a_setting_that_has_a_default);
}
