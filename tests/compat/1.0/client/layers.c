/* Built-in layers, a layer of the program's own, and model files. */
#include "client.h"

typedef struct shift_settings {
    double amount;
} shift_settings;

static void declare_shift(singa_scope *inner, singa_module *module)
{
    singa_module_declare(inner, module, "shift", SINGA_PARAMETER, SINGA_FLOAT32, SINGA_SHAPE(1));
}

static void initialize_shift(singa_scope *inner, singa_module *module)
{
    const shift_settings *settings = singa_module_settings(module);
    singa_init_options options = SINGA_INIT_DEFAULTS;
    options.value = settings->amount;
    singa_init(inner, singa_module_tensor(module, "shift"), "constant", &options);
}

static singa_tensor *run_shift(singa_scope *inner, const singa_module *module, singa_tensor *x,
                               singa_mode mode)
{
    (void)mode;
    return singa_add(inner, x, singa_module_tensor(module, "shift"));
}

static const singa_setting shift_keys[] = {
    {"amount", SINGA_SETTING_REAL, offsetof(shift_settings, amount), -10, 10}, {0}};
static const singa_layer_type shift_type = {.size = sizeof shift_type,
                                            .name = "client_shift",
                                            .settings = shift_keys,
                                            .settings_size = sizeof(shift_settings),
                                            .declare = declare_shift,
                                            .initialize = initialize_shift,
                                            .forward = run_shift};

static singa_module *shifted_relu(void)
{
    singa_module *shift = singa_module_create(scope, &shift_type, &(shift_settings){-2}, NULL, 0);
    singa_module *net =
        singa_sequential(scope, singa_named(scope, "own", shift), singa_relu_layer(scope));
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = SINGA_SHAPE(3);
    info.loss = "mse";
    singa_module_set_info(scope, net, &info);
    return net;
}

static void use_an_own_layer(void)
{
    singa_module *net = shifted_relu();
    singa_save_model(scope, "own.safetensors", net);
    singa_module_destroy(net);

    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.types = (const singa_layer_type *const[]){&shift_type, NULL};
    net = singa_load_model(scope, "own.safetensors", &options);
    EXPECT_VALUES(singa_predict(scope, net, counting(SINGA_SHAPE(1, 3))), 0, 0, 1);
    EXPECT(strcmp(singa_module_member(net, 0).name, "own.shift") == 0);
    EXPECT(strcmp(singa_module_get_info(net, &SINGA_MODULE_INFO_DEFAULTS)->loss, "mse") == 0);
    EXPECT(singa_module_input(net, 0)->shape.sizes[1] == 3);
    singa_module_destroy(net);
}

/* Takes over the module. */
static double parameter_count(singa_module *module)
{
    int64_t count = singa_module_parameter_count(module);
    singa_module_destroy(module);
    return (double)count;
}

static void use_options_of_layers(void)
{
    singa_rnn_options rnn = SINGA_RNN_DEFAULTS;
    rnn.bidirectional = true;
    rnn.bias = false;
    EXPECT_NEAR(parameter_count(singa_rnn_layer(scope, SINGA_CELL_GRU, 2, 1, &rnn)), 2 * 3 * 3);

    singa_multihead_options multihead = SINGA_MULTIHEAD_DEFAULTS;
    multihead.bias = false;
    EXPECT_NEAR(parameter_count(singa_multihead_layer(scope, 2, 1, &multihead)), 4 * 2 * 2);

    singa_zoo_options zoo = SINGA_ZOO_DEFAULTS;
    zoo.channels = 1;
    zoo.means = (const double[]){1};
    zoo.deviations = (const double[]){2};
    singa_module *mlp = singa_zoo_model(scope, "mlp", SINGA_SHAPE(2), 2, &zoo);
    singa_module *scaling = singa_module_child(mlp, 0);
    EXPECT_VALUES(singa_predict(scope, scaling, counting(SINGA_SHAPE(1, 2))), 0, 0.5);
    singa_module_destroy(mlp);
}

static bool add_token(void *sum, int64_t token)
{
    *(int64_t *)sum += token;
    return true;
}

/* Whatever comes before it, the head's bias makes token 2 the likeliest. */
static void use_a_decoder(void)
{
    singa_transformer_options block = SINGA_TRANSFORMER_DEFAULTS;
    block.hidden = 3;
    block.causal = true;
    singa_module *model = singa_sequential(
        scope, singa_embedding_layer(scope, 3, 2, -1), singa_position_layer(scope, 8, 2),
        singa_transformer_layer(scope, 2, 1, &block), singa_linear_layer(scope, 2, 3, true));
    singa_write(scope, singa_module_tensor(model, "3.bias"), (const float[]){0, 0, 100},
                3 * sizeof(float));
    singa_decoder *decoder = singa_decoder_create(scope, model, 0);
    singa_decoder_feed(scope, decoder, (const int64_t[]){0, 1}, 2);
    singa_sampling sampling = SINGA_SAMPLING_DEFAULTS;
    sampling.temperature = 1000;
    sampling.top_k = 1;
    int64_t sum = 0;
    singa_generate(scope, decoder, 5, &sampling, add_token, &sum);
    EXPECT(sum == 10);
    singa_decoder_destroy(decoder);
    singa_module_destroy(model);
}

void use_layers(void)
{
    use_an_own_layer();
    use_options_of_layers();
    use_a_decoder();
}

void use_onnx(void)
{
    singa_module *net = shifted_relu();
    singa_onnx_options export = SINGA_ONNX_DEFAULTS;
    singa_save_onnx(scope, "own.onnx", net, &export);
    singa_module_destroy(net);

    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.for_inference = true;
    net = singa_load_model(scope, "own.onnx", &options);
    EXPECT_VALUES(singa_predict(scope, net, counting(SINGA_SHAPE(1, 3))), 0, 0, 1);
    EXPECT(!singa_module_member(net, 0).name);
    singa_module_destroy(net);
}
