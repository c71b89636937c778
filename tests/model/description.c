/* JSON descriptions: round trips, and the refusal of bad ones before any tensor is made. */
#include "fixture.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

static void a_description_rebuilds_the_same_net(void)
{
    singa_module *net = small_net(3, CLASSES);
    char *text = singa_module_describe(scope, net);
    singa_seed(scope, 3);
    singa_module *rebuilt = singa_module_parse(scope, text, NULL);
    char *again = singa_module_describe(scope, rebuilt);
    CHECK(text && again && strcmp(text, again) == 0);
    CHECK(same_tensors(net, rebuilt));
    singa_tensor *x = striped_images(3).samples;
    CHECK(same_bits(singa_predict(scope, net, x), singa_predict(scope, rebuilt, x)));
    CHECK_CONTAINS(text, "\"deviation\": [0.33333333333333331]");
    free(again);
    free(text);
    singa_module_destroy(rebuilt);
    singa_module_destroy(net);
}

/* The tests below write ' for the double quote. */
static singa_module *parse(const char *description)
{
    char *text = strdup(description);
    for (char *quote = text; quote && (quote = strchr(quote, '\''));)
        *quote = '"';
    singa_module *module = singa_module_parse(scope, text, NULL);
    free(text);
    return module;
}

static void short_forms_get_their_defaults(void)
{
    singa_module *net = parse("{'type': 'sequential', 'layers': ["
                              "{'type': 'conv2d', 'inputs': 1, 'outputs': 2, 'kernel': 3},"
                              "{'type': 'dropout', 'name': 'noise', 'probability': 0.1}]}");
    char *text = singa_module_describe(scope, net);
    CHECK_CONTAINS(text, "{\"version\": 1, \"type\": \"sequential\", ");
    CHECK_CONTAINS(text, "\"kernel\": [3, 3], \"stride\": [1, 1], ");
    CHECK_CONTAINS(text, "{\"name\": \"noise\", \"type\": \"dropout\", \"probability\": 0.1}");
    CHECK_EQUAL(singa_module_parameter_count(net), 2 * 9 + 2);
    free(text);
    singa_module_destroy(net);
}

static void a_byte_order_mark_and_crlf_are_accepted(void)
{
    singa_module *net =
        parse("\xEF\xBB\xBF{'type': 'linear',\r\n'inputs': 2,\r\n'outputs': 3}\r\n");
    CHECK_EQUAL(singa_module_parameter_count(net), 2 * 3 + 3);
    singa_module_destroy(net);
}

static void check_refused(const char *description, singa_status status, const char *message)
{
    int64_t allocations = singa_scope_statistic(scope, SINGA_ALLOCATIONS);
    CHECK(!parse(description));
    CHECK_FAILS(scope, status, message);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_ALLOCATIONS), allocations);
}

static void a_bad_layer_is_named_with_its_key(void)
{
    static const char *const cases[][2] = {
        {"{'type': 'linear', 'inputs': 2}", "linear: the key \"outputs\" is missing"},
        {"{'type': 'linear', 'inputs': 2, 'outputs': 2, 'bais': true}",
         "linear: unknown key \"bais\"; it takes inputs, outputs, bias"},
        {"{'type': 'linear', 'inputs': 2.5, 'outputs': 2}",
         "linear: \"inputs\" must be an integer"},
        {"{'type': 'linear', 'inputs': 2, 'outputs': 2, 'bias': 1}", "linear: \"bias\" must be"},
        {"{'type': 'linear', 'inputs': -2, 'outputs': 2}", "linear: \"inputs\" must be from 1"},
        {"{'type': 'linear', 'inputs': 2, 'outputs': 9000000000000000000}", "linear: \"outputs\""},
        {"{'type': 'linear', 'inputs': 2000000000, 'outputs': 2000000000}",
         "linear: \"weight\" cannot have the shape [2000000000, 2000000000]"},
        {"{'type': 'conv2d', 'inputs': 2000000000, 'outputs': 2000000000, 'kernel': 65536}",
         "conv2d: \"weight\" cannot have"},
        {"{'type': 'conv2d', 'inputs': 3, 'outputs': 2, 'kernel': 1, 'groups': 2}",
         "conv2d: \"groups\" is 2"},
        {"{'type': 'max_pool2d', 'kernel': [1, 2, 3]}", "max_pool2d: \"kernel\" must be"},
        {"{'type': 'max_pool2d', 'kernel': [1, 0]}", "max_pool2d: \"kernel\" must be from 1"},
        {"{'type': 'scaling', 'mean': [1, 'x']}", "scaling: \"mean\" must be a list of numbers"},
        {"{'type': 'scaling', 'mean': [1]}", "scaling: \"mean\" has 1 values"},
        {"{'type': 'relu', 'version': 1}", "relu: unknown key \"version\"; it takes no settings"},
        {"{'type': 'relu', 'layers': [{'type': 'relu'}]}", "relu: it takes at most 0 \"layers\""},
        {"{'type': 'sequential', 'layers': 3}", "sequential: \"layers\" must be a list"},
        {"{'type': 'relu', 'name': 3}", "relu: \"name\" must be a string"},
        {"{'type': 'rleu'}", "unknown \"type\" \"rleu\"; did you mean 'relu'?"},
        {"[]", "a layer must be an object"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        char description[512];
        char message[256];
        const char *before = "{'type': 'sequential', 'layers': ["
                             "{'type': 'linear', 'inputs': 9, 'outputs': 9},"
                             "{'type': 'sequential', 'name': 'body', 'layers': [{'type': 'relu'},";
        stpcpy(stpcpy(stpcpy(description, before), cases[index][0]), "]}]}");
        stpcpy(stpcpy(message, "layer body.1: "), cases[index][1]);
        check_refused(description, SINGA_ERROR_ARGUMENT, message);
    }
}

static void bad_json_and_later_versions_are_refused(void)
{
    check_refused("{'type': 'relu',\n  }", SINGA_ERROR_FORMAT, "line 2, column 3");
    check_refused("{'type': 'relu', 'type': 'relu'}", SINGA_ERROR_FORMAT, "duplicate");
    check_refused("", SINGA_ERROR_FORMAT, "line 1");
    check_refused("{'version': 2, 'type': 'warp'}", SINGA_ERROR_UNSUPPORTED,
                  "\"version\" is not 1");
}

/* `middle`, with so many copies of `before` and `after` around it, inside a sequential. */
static char *repeated(const char *before, const char *middle, const char *after, size_t count)
{
    char *text = malloc(count * (strlen(before) + strlen(after)) + strlen(middle) + 64);
    if (!text)
        abort();
    char *end = stpcpy(text, "{'type': 'sequential', 'layers': [");
    for (size_t index = 0; index < count; index++)
        end = stpcpy(end, before);
    end = stpcpy(end, middle);
    for (size_t index = 0; index < count; index++)
        end = stpcpy(end, after);
    stpcpy(end, "]}");
    return text;
}

static void sizes_past_the_limits_are_refused(void)
{
    const char *nest = "{'type': 'sequential', 'layers': [";
    const char *long_nest = "{'type': 'sequential', 'name': 'twenty-letters-of-it', 'layers': [";
    const char *leaf = "{'type': 'batch_norm', 'channels': 1}";
    const char *large = "{'type': 'linear', 'inputs': 100000, 'outputs': 100000},";
    const struct {
        char *description;
        singa_status status;
        const char *message;
    } cases[] = {
        {repeated(nest, leaf, "]}", 31), SINGA_ERROR_ARGUMENT, "nest more than 32 deep"},
        {repeated(nest, leaf, "]}", 100000), SINGA_ERROR_FORMAT, "256 levels"},
        {repeated(long_nest, leaf, "]}", 20), SINGA_ERROR_ARGUMENT, "is over 255 bytes long"},
        {repeated("{'type': 'relu'},", leaf, "", 10000), SINGA_ERROR_ARGUMENT, "more than 10000"},
        {repeated(large, leaf, "", 7), SINGA_ERROR_ARGUMENT, "68719476736 values"},
        {repeated("        ", leaf, "", 1 << 20), SINGA_ERROR_FORMAT, "bytes long"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        check_refused(cases[index].description, cases[index].status, cases[index].message);
        free(cases[index].description);
    }

    char *deepest = repeated(nest, leaf, "]}", 30);
    singa_module *net = parse(deepest);
    CHECK_EQUAL(singa_module_parameter_count(net), 2);
    CHECK(!singa_sequential(scope, net));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "nests at most 32 deep");
    free(deepest);
}

static void a_net_that_outgrows_memory_is_refused_at_once(void)
{
    enum { LAYERS = 680, LAYER_BYTES = 400000000 };
    struct sysinfo machine;
    if (sysinfo(&machine) != 0 ||
        ((double)machine.totalram + (double)machine.totalswap) * machine.mem_unit >=
            (double)LAYERS * LAYER_BYTES) {
        tap_skip("this machine could hold the net");
        return;
    }
    char *text = repeated("{'type': 'linear', 'inputs': 10000, 'outputs': 10000, 'bias': false},",
                          "{'type': 'relu'}", "", LAYERS);
    check_refused(text, SINGA_ERROR_MEMORY, "the net has 68000000000 values");
    free(text);
}

static void the_catalog_lists_types_that_a_description_knows(void)
{
    const char *name;
    int landmarks = 0; /* from the first table and the last */
    for (size_t index = 0; (name = singa_catalog_at(SINGA_LAYERS, index)); index++) {
        singa_module_destroy(singa_layer(scope, "{\"type\": \"%s\"}", name));
        CHECK_THAT(!strstr(singa_scope_error(scope), "unknown"), "%s is unknown", name);
        CHECK_THAT(!strstr(singa_scope_error(scope), "no setting may"), "%s has a taken key", name);
        singa_scope_clear_error(scope);
        landmarks += strcmp(name, "batch_norm") == 0 || strcmp(name, "transformer") == 0;
    }
    CHECK_EQUAL(landmarks, 2);
}

static singa_tensor *pass_on(singa_scope *own, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)module;
    (void)mode;
    return singa_clone(own, x);
}

static bool may_name_a_setting(const char *key, singa_setting_kind kind)
{
    const singa_setting settings[] = {{key, kind, 0, 0, 1}, {0}};
    const singa_layer_type type = {.size = sizeof type,
                                   .name = "own",
                                   .settings = settings,
                                   .settings_size = sizeof(int64_t),
                                   .forward = pass_on};
    singa_module *layer = singa_module_create(scope, &type, NULL, NULL, 0);
    bool is_made = layer != NULL;
    singa_module_destroy(layer);
    return is_made;
}

static void a_setting_may_not_take_a_common_key(void)
{
    const char *const taken[] = {"version", "name", "type", "from", "layers", "init", "singa.new"};
    for (size_t index = 0; index < COUNT_OF(taken); index++) {
        CHECK(!may_name_a_setting(taken[index], SINGA_SETTING_INTEGER));
        CHECK_CONTAINS(singa_scope_error(scope), taken[index]);
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no setting may be named");
    }
    CHECK(!may_name_a_setting("inputs", SINGA_SETTING_CHOICE));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no setting may be named \"inputs\"");
    CHECK(may_name_a_setting("inputs", SINGA_SETTING_INTEGER));
    CHECK(may_name_a_setting("names", SINGA_SETTING_INTEGER));
    CHECK(may_name_a_setting("singa", SINGA_SETTING_INTEGER));
}

static void a_suggestion_passes_over_what_is_null(void)
{
    singa_suggestion_offer(NULL, "linear");
    singa_suggestion untyped = {0};
    singa_suggestion_offer(&untyped, "linear");
    singa_suggestion meant = {.typed = "liner"};
    singa_suggestion_offer(&meant, NULL);
    CHECK(!untyped.hint[0] && !meant.hint[0]);
    singa_suggestion_offer(&meant, "linear");
    CHECK_CONTAINS(meant.hint, "'linear'");
}

/* Few machines have such a locale installed, so it is built. */
static bool enter_comma_locale(void)
{
    char command[512];
    /* localedef complains of the categories that this leaves out, and writes it all the same. */
    snprintf(command, sizeof command,
             "printf 'LC_NUMERIC\\ndecimal_point \",\"\\nEND LC_NUMERIC\\n' | localedef -c ./%s "
             "2>/dev/null",
             scratch_path("comma"));
    if (system(command) < 0)
        return false;
    setenv("LOCPATH", scratch_path(""), true);
    bool entered = setlocale(LC_NUMERIC, "comma") != NULL;
    unsetenv("LOCPATH");
    return entered;
}

static void a_layer_is_formatted_in_the_c_locale(void)
{
    if (!enter_comma_locale()) {
        tap_skip("localedef could not build a locale with a decimal comma");
        return;
    }
    singa_module *layer =
        singa_layer(scope, "{\"type\": \"scaling\", \"mean\": [%g], \"deviation\": [2]}", 0.5);
    CHECK_CONTAINS(localeconv()->decimal_point, ",");
    setlocale(LC_NUMERIC, "C");
    char *description = singa_module_describe(scope, layer);
    CHECK_CONTAINS(description, "0.5");
    free(description);
    singa_module_destroy(layer);
}

int main(void)
{
    TEST(a_setting_may_not_take_a_common_key);
    TEST(a_suggestion_passes_over_what_is_null);
    TEST(a_description_rebuilds_the_same_net);
    TEST(short_forms_get_their_defaults);
    TEST(a_byte_order_mark_and_crlf_are_accepted);
    TEST(a_bad_layer_is_named_with_its_key);
    TEST(bad_json_and_later_versions_are_refused);
    TEST(sizes_past_the_limits_are_refused);
    TEST(a_net_that_outgrows_memory_is_refused_at_once);
    TEST(the_catalog_lists_types_that_a_description_knows);
    TEST(a_layer_is_formatted_in_the_c_locale);
    return tap_finish();
}
