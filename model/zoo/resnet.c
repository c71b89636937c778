/* Residual networks: the one for CIFAR of He et al., and torchvision's, with its names. */
#include "support.h"
#include "zoo.h"

#include <singa/custom.h>
#include <stdio.h>

/* Layers gathered in order, which is also that of their random draws. */
struct stack {
    singa_module *layers[16];
    size_t count;
};

/* A NULL name leaves the layer to be numbered. */
static void push(singa_scope *scope, struct stack *stack, const char *name, singa_module *layer)
{
    stack->layers[stack->count++] = name ? singa_named(scope, name, layer) : layer;
}

static singa_module *in_turn(singa_scope *scope, const struct stack *stack)
{
    return singa_sequential_of(scope, stack->layers, stack->count);
}

struct convolution {
    int64_t inputs;
    int64_t outputs;
    int64_t kernel;
    int64_t stride;
};

/* A convolution and its batch norm: "conv2" and "bn2" for a number of 2, and nameless for 0. */
static void push_convolution(singa_scope *scope, struct stack *stack, int number,
                             struct convolution conv)
{
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    for (int axis = 0; axis < 2; axis++) {
        options.stride[axis] = conv.stride;
        options.padding[axis] = conv.kernel / 2;
    }
    char name[16];
    snprintf(name, sizeof name, "conv%d", number);
    push(scope, stack, number ? name : NULL,
         singa_conv2d_layer(scope, conv.inputs, conv.outputs, SINGA_SHAPE(conv.kernel, conv.kernel),
                            false, &options));
    snprintf(name, sizeof name, "bn%d", number);
    push(scope, stack, number ? name : NULL, singa_batch_norm_layer(scope, conv.outputs, NULL));
}

/* Ends a block, with a shortcut of that name if its shape changes. */
static singa_module *close_block(singa_scope *scope, struct stack *block, const char *name,
                                 int64_t inputs, int64_t outputs, int64_t stride)
{
    if (stride != 1 || inputs != outputs) {
        struct stack shortcut = {0};
        push_convolution(scope, &shortcut, 0, (struct convolution){inputs, outputs, 1, stride});
        push(scope, block, name, in_turn(scope, &shortcut));
    }
    return singa_residual_of(scope, block->layers, block->count, true);
}

static void expect_image(singa_scope *scope, singa_shape shape)
{
    if (shape.rank != 3)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "it takes images [channels, height, width], not %s; mlp takes any shape",
                   singa_format_shape(shape).text);
}

/* ---- For small images ---- */

static singa_module *cifar_block(singa_scope *scope, int64_t inputs, int64_t outputs)
{
    int64_t stride = inputs == outputs ? 1 : 2;
    struct stack body = {0};
    push_convolution(scope, &body, 0, (struct convolution){inputs, outputs, 3, stride});
    push(scope, &body, NULL, singa_relu_layer(scope));
    push_convolution(scope, &body, 0, (struct convolution){outputs, outputs, 3, 1});
    struct stack block = {0};
    push(scope, &block, "body", in_turn(scope, &body));
    return close_block(scope, &block, "skip", inputs, outputs, stride);
}

singa_module *build_resnet20(singa_scope *scope, singa_module *input, singa_shape shape,
                             int64_t outputs)
{
    static const int64_t widths[] = {16, 16, 16, 16, 32, 32, 32, 64, 64, 64};
    expect_image(scope, shape);
    struct stack net = {{input}, 1};
    push_convolution(scope, &net, 0, (struct convolution){shape.sizes[0], widths[0], 3, 1});
    push(scope, &net, NULL, singa_relu_layer(scope));
    for (size_t index = 1; index < COUNT_OF(widths); index++)
        push(scope, &net, NULL, cifar_block(scope, widths[index - 1], widths[index]));
    push(scope, &net, NULL, singa_global_avg_pool_layer(scope));
    /* It changes nothing but the last layer's number, which is then the same as in PyTorch. */
    push(scope, &net, NULL, singa_flatten_layer(scope));
    push(scope, &net, NULL, singa_linear_layer(scope, 64, outputs, true));
    return in_turn(scope, &net);
}

/* ---- torchvision's ---- */

enum { STAGES = 4, STEM_WIDTH = 64, BOTTLENECK_EXPANSION = 4 };

static singa_module *basic_block(singa_scope *scope, int64_t inputs, int64_t outputs,
                                 int64_t stride)
{
    struct stack block = {0};
    push_convolution(scope, &block, 1, (struct convolution){inputs, outputs, 3, stride});
    push(scope, &block, "relu1", singa_relu_layer(scope));
    push_convolution(scope, &block, 2, (struct convolution){outputs, outputs, 3, 1});
    return close_block(scope, &block, "downsample", inputs, outputs, stride);
}

static singa_module *bottleneck_block(singa_scope *scope, int64_t inputs, int64_t outputs,
                                      int64_t stride)
{
    int64_t narrow = outputs / BOTTLENECK_EXPANSION;
    struct stack block = {0};
    push_convolution(scope, &block, 1, (struct convolution){inputs, narrow, 1, 1});
    push(scope, &block, "relu1", singa_relu_layer(scope));
    push_convolution(scope, &block, 2, (struct convolution){narrow, narrow, 3, stride});
    push(scope, &block, "relu2", singa_relu_layer(scope));
    push_convolution(scope, &block, 3, (struct convolution){narrow, outputs, 1, 1});
    return close_block(scope, &block, "downsample", inputs, outputs, stride);
}

struct design {
    singa_module *(*block)(singa_scope *scope, int64_t inputs, int64_t outputs, int64_t stride);
    int64_t first_width; /* each later stage doubles it */
    int blocks[STAGES];
};

static void push_stem(singa_scope *scope, struct stack *net, int64_t channels)
{
    singa_pooling_options pool = SINGA_POOLING_DEFAULTS;
    for (int axis = 0; axis < 2; axis++) {
        pool.kernel[axis] = 3;
        pool.stride[axis] = 2;
        pool.padding[axis] = 1;
    }
    push_convolution(scope, net, 1, (struct convolution){channels, STEM_WIDTH, 7, 2});
    push(scope, net, "relu", singa_relu_layer(scope));
    push(scope, net, "maxpool", singa_max_pool2d_layer(scope, &pool));
}

static void initialize_convolutions(singa_scope *scope, singa_module *net)
{
    singa_init_options options = SINGA_INIT_DEFAULTS;
    options.fan_out = true;
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(net, index)).name; index++)
        if (singa_tensor_rank(member.tensor) == 4)
            singa_init(scope, member.tensor, "he_normal", &options);
}

static singa_module *build_design(singa_scope *scope, const struct design *design,
                                  singa_module *input, singa_shape shape, int64_t outputs)
{
    static const char *const names[STAGES] = {"layer1", "layer2", "layer3", "layer4"};
    expect_image(scope, shape);
    struct stack net = {{input}, 1};
    push_stem(scope, &net, shape.sizes[0]);
    int64_t width = STEM_WIDTH;
    for (int stage = 0; stage < STAGES; stage++) {
        struct stack blocks = {0};
        for (int index = 0; index < design->blocks[stage]; index++) {
            int64_t stride = stage > 0 && index == 0 ? 2 : 1;
            int64_t next = design->first_width << stage;
            push(scope, &blocks, NULL, design->block(scope, width, next, stride));
            width = next;
        }
        push(scope, &net, names[stage], in_turn(scope, &blocks));
    }
    push(scope, &net, "avgpool", singa_global_avg_pool_layer(scope));
    push(scope, &net, "fc", singa_linear_layer(scope, width, outputs, true));
    singa_module *module = in_turn(scope, &net);
    initialize_convolutions(scope, module);
    return module;
}

singa_module *build_resnet18(singa_scope *scope, singa_module *input, singa_shape shape,
                             int64_t outputs)
{
    static const struct design design = {basic_block, 64, {2, 2, 2, 2}};
    return build_design(scope, &design, input, shape, outputs);
}

singa_module *build_resnet50(singa_scope *scope, singa_module *input, singa_shape shape,
                             int64_t outputs)
{
    static const struct design design = {bottleneck_block, 256, {3, 4, 6, 3}};
    return build_design(scope, &design, input, shape, outputs);
}
