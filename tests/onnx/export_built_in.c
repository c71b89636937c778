/* Every built-in layer type and model makes the round trip, at sizes that were not traced. */
#include "export.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define ROWS {1, {6}}
#define LINES {2, {6, 13}}
#define IMAGES {3, {6, 11, 9}}
#define SEQUENCES {2, {7, 12}}
#define TOKEN_ROWS {1, {7}}
#define WINDOW "'inputs':6,'outputs':4,'kernel':3"
#define SQUARE "{'type':'linear','inputs':6,'outputs':6}"
#define CELL "'inputs':12,'hidden':5"

static const struct layer_case {
    const char *type;
    singa_shape sample;
    const char *node; /* that other runtimes expect */
    const char *settings;
    singa_dtype dtype;
} layer_cases[] = {
    {.type = "sequential", ROWS, "Gemm", "'layers':[" SQUARE ",{'type':'tanh'}," SQUARE "]"},
    {.type = "residual", ROWS, "Add", "'relu':true,'layers':[" SQUARE "]"},
    {.type = "add", ROWS, "Add", "'layers':[" SQUARE "," SQUARE "]"},
    {.type = "multiply", ROWS, "Mul", "'layers':[" SQUARE "," SQUARE "]"},
    {.type = "concat", ROWS, "Concat", "'axis':0,'layers':[" SQUARE "," SQUARE "]"},
    {.type = "graph", ROWS, "Concat",
     "'layers':[{'type':'tanh','name':'a'},{'type':'concat','from':['a','input']}]"},
    {.type = "identity", ROWS, "Identity"},
    {.type = "dropout", ROWS, "Identity"},
    {.type = "scaling", IMAGES, "Div", "'mean':[1,2,3,4,5,6],'deviation':[6,5,4,3,2,1]"},
    {.type = "scaling", IMAGES, "Cast", "'mean':[0.5],'deviation':[0.2]", SINGA_UINT8},

    {.type = "linear", ROWS, "Gemm", "'inputs':6,'outputs':4,'bias':false"},
    {.type = "linear", SEQUENCES, "MatMul", "'inputs':12,'outputs':4"},
    {.type = "conv1d", LINES, "Conv", WINDOW ",'dilation':2,'padding':1"},
    {.type = "conv2d", IMAGES, "Conv", WINDOW ",'stride':[2,1],'padding':[0,2],'groups':2"},
    {.type = "conv2d", IMAGES, "Conv",
     "'inputs':6,'outputs':4,'kernel':[2,4],'same':true,'bias':false"},
    {.type = "conv_transpose1d", LINES, "ConvTranspose", WINDOW ",'dilation':3,'output_padding':2"},
    {.type = "conv_transpose2d", IMAGES, "ConvTranspose",
     WINDOW ",'stride':[2,3],'padding':1,'output_padding':[1,0],'groups':2"},
    {.type = "conv_transpose2d", IMAGES, "ConvTranspose", WINDOW ",'stride':[2,4],'same':true"},
    {.type = "separable_conv1d", LINES, "Conv", WINDOW},
    {.type = "separable_conv2d", IMAGES, "Conv", WINDOW ",'multiplier':2"},

    {.type = "max_pool1d", LINES, "MaxPool", "'kernel':3,'stride':2,'padding':1"},
    {.type = "max_pool2d", IMAGES, "MaxPool", "'kernel':2,'ceil_mode':true"},
    {.type = "max_pool2d", IMAGES, "Pad", "'kernel':2,'stride':1,'dilation':4,'padding':2"},
    {.type = "avg_pool1d", LINES, "AveragePool", "'kernel':3,'padding':1"},
    {.type = "avg_pool2d", IMAGES, "AveragePool", "'kernel':3,'padding':1,'count_padding':false"},
    {.type = "avg_pool2d", IMAGES, "AveragePool", "'kernel':2,'padding':1,'ceil_mode':true"},
    {.type = "avg_pool2d", IMAGES, "Conv", "'kernel':3,'padding':1,'ceil_mode':true"},
    {.type = "avg_pool2d", IMAGES, "Conv",
     "'kernel':2,'dilation':2,'padding':1,'count_padding':false"},
    {.type = "global_avg_pool", IMAGES, "GlobalAveragePool"},
    {.type = "global_max_pool", LINES, "ReduceMax"},
    {.type = "adaptive_max_pool1d", LINES, "Gather", "'size':5"},
    {.type = "adaptive_max_pool2d", IMAGES, "MaxPool", "'size':[1,3]"},
    {.type = "adaptive_avg_pool1d", LINES, "AveragePool", "'size':1"},
    {.type = "adaptive_avg_pool2d", IMAGES, "Gather", "'size':[4,2]"},

    {.type = "batch_norm", IMAGES, "BatchNormalization", "'channels':6,'epsilon':0.1"},
    {.type = "batch_norm", ROWS, "BatchNormalization", "'channels':6"},
    {.type = "layer_norm", SEQUENCES, "LayerNormalization", "'features':12,'epsilon':0.1"},
    {.type = "layer_norm", SEQUENCES, "LayerNormalization", "'features':[7,12],'bias':false"},
    {.type = "rms_norm", SEQUENCES, "ReduceMean", "'features':12,'epsilon':0.1"},
    {.type = "group_norm", IMAGES, "LayerNormalization", "'groups':2,'channels':6"},
    {.type = "local_response_norm", IMAGES, "LRN", "'size':3,'alpha':0.5,'k':2"},
    {.type = "local_response_norm", LINES, "AveragePool", "'size':4,'alpha':0.5,'k':2"},

    {.type = "elu", LINES, "Elu", "'alpha':0.7"},
    {.type = "gelu", LINES, "Erf"},
    {.type = "gelu_tanh", LINES, "Tanh"},
    {.type = "hard_sigmoid", LINES, "HardSigmoid"},
    {.type = "hard_swish", LINES, "HardSwish"},
    {.type = "leaky_relu", LINES, "LeakyRelu", "'slope':0.3"},
    {.type = "log_softmax", LINES, "LogSoftmax", "'axis':1"},
    {.type = "prelu", IMAGES, "PRelu", "'channels':6"},
    {.type = "prelu", ROWS, "PRelu"},
    {.type = "relu", LINES, "Relu"},
    {.type = "selu", LINES, "Elu"},
    {.type = "sigmoid", LINES, "Sigmoid"},
    {.type = "silu", LINES, "Sigmoid"},
    {.type = "softmax", LINES, "Softmax"},
    {.type = "softplus", LINES, "Softplus"},
    {.type = "softsign", LINES, "Softsign"},
    {.type = "tanh", LINES, "Tanh"},

    {.type = "flatten", IMAGES, "Reshape"},
    {.type = "flatten", IMAGES, "Reshape", "'axis':0"},
    {.type = "reshape", IMAGES, "Reshape", "'shape':[3,-1,3]"},
    {.type = "permute", IMAGES, "Transpose", "'order':[2,0,3,1]"},
    {.type = "pad", IMAGES, "Concat", "'padding':[1,2,-1,0],'value':1.5"},
    {.type = "pad", IMAGES, "Gather", "'padding':[1,2,3,0],'mode':'reflect'"},
    {.type = "pad", LINES, "Gather", "'padding':[2,1],'mode':'replicate'"},
    {.type = "pad", LINES, "Gather", "'padding':[2,1],'mode':'circular'"},
    {.type = "resize", IMAGES, "Gather", "'scale':2"},
    {.type = "resize", IMAGES, "Gather", "'size':[5,14],'mode':'linear'"},
    {.type = "slice", LINES, "Slice", "'axis':2,'start':1,'stop':-2,'step':3"},
    {.type = "split", LINES, "Slice", "'parts':3,'part':1"},

    {.type = "embedding", TOKEN_ROWS, "Gather", "'tokens':11,'width':4", SINGA_INT64},
    {.type = "embedding", TOKEN_ROWS, "Gather", "'tokens':11,'width':4,'padding':2", SINGA_INT32},
    {.type = "position", SEQUENCES, "Add", "'context':9,'width':12"},
    {.type = "rnn", SEQUENCES, "RNN", CELL ",'bias':false"},
    {.type = "rnn", SEQUENCES, "RNN", CELL ",'relu':true,'bidirectional':true"},
    {.type = "lstm", SEQUENCES, "LSTM", CELL ",'depth':2,'bidirectional':true"},
    {.type = "gru", SEQUENCES, "GRU", CELL ",'bidirectional':true,'last_only':true"},
    {.type = "multihead", SEQUENCES, "Softmax", "'width':12,'heads':3"},
    {.type = "transformer", SEQUENCES, "Trilu", "'width':12,'heads':3,'causal':true"},
};
/* clang-format on */

/* Fresh norms and biases are ones and zeros, which would hide a swap. */
static void disturb(const singa_module *model)
{
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++)
        if (member.role != SINGA_CONSTANT && singa_tensor_rank(member.tensor) == 1)
            singa_init_uniform(scope, member.tensor, 0.25, 0.75);
}

static void check_layer(const struct layer_case *row)
{
    char description[400];
    snprintf(description, sizeof description, "{'type':'%s'%s%s}", row->type,
             row->settings ? "," : "", row->settings ? row->settings : "");
    for (char *quote; (quote = strchr(description, '\''));)
        *quote = '"';
    singa_module *layer = taking(singa_module_parse(scope, description, NULL), row->sample);
    disturb(layer);
    check_round_trip(description, layer, random_batch(row->dtype, 5, row->sample));
    CHECK_THAT(exported_has(row->node), "%s has no %s", description, row->node);
    singa_module_destroy(layer);
}

static void every_layer_type_makes_the_round_trip(void)
{
    const char *type;
    for (size_t index = 0; (type = singa_catalog_at(SINGA_LAYERS, index)); index++) {
        bool has_case = false;
        for (size_t row = 0; row < COUNT_OF(layer_cases); row++) {
            if (strcmp(layer_cases[row].type, type) == 0) {
                check_layer(&layer_cases[row]);
                has_case = true;
            }
        }
        CHECK_THAT(has_case, "the layer type %s has no case", type);
    }
}

static void check_model(const char *name)
{
    enum { CONTEXT = 9 };
    bool takes_tokens = singa_zoo_context(name) > 0;
    singa_shape sample = takes_tokens ? SINGA_SHAPE(CONTEXT) : SINGA_SHAPE(3, 16, 16);
    singa_zoo_options options = SINGA_ZOO_DEFAULTS;
    options.channels = 3;
    options.means = (double[]){0.4, 0.5, 0.6};
    options.deviations = (double[]){0.3, 0.2, 0.1};
    singa_module *model =
        singa_zoo_model(scope, name, sample, TOKENS, takes_tokens ? NULL : &options);
    disturb(model);
    singa_mark mark = singa_scope_mark(scope);
    if (takes_tokens) {
        check_round_trip(name, model, random_batch(SINGA_INT64, 1, SINGA_SHAPE(1)));
        check_round_trip(name, model, random_batch(SINGA_INT64, 4, SINGA_SHAPE(CONTEXT - 2)));
    } else {
        check_round_trip(name, model, random_batch(SINGA_FLOAT32, 1, sample));
    }
    singa_scope_unwind(scope, mark, NULL);
    singa_module_destroy(model);
}

/* The large ones write 140 MB, and have no layer that resnet20 lacks. */
static void every_model_makes_the_round_trip(void)
{
    const char *depth = getenv("TEST_DEPTH");
    const char *name;
    for (size_t index = 0; (name = singa_catalog_at(SINGA_MODELS, index)); index++) {
        bool is_large = strcmp(name, "resnet18") == 0 || strcmp(name, "resnet50") == 0;
        if (is_large && (!depth || strcmp(depth, "long") != 0))
            tap_note("%s needs TEST_DEPTH=long", name);
        else
            check_model(name);
    }
    CHECK(!warnings[0]);
}

void test_built_in_exports(void)
{
    TEST(every_layer_type_makes_the_round_trip);
    TEST(every_model_makes_the_round_trip);
}
