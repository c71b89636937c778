/* The prepare functions of this folder that exist once for each instruction set. */
#ifndef SINGA_CPU_PRODUCT_OPS_H
#define SINGA_CPU_PRODUCT_OPS_H

#include "simd.h"

#define prepare_matmul ISA(prepare_matmul)
#define prepare_narrow_matmul ISA(prepare_narrow_matmul)
#define prepare_depthwise ISA(prepare_depthwise)
#define prepare_conv ISA(prepare_conv)
#define prepare_conv_weight_gradient ISA(prepare_conv_weight_gradient)

cpu_prepare prepare_matmul;
cpu_prepare prepare_narrow_matmul;
cpu_prepare prepare_depthwise; /* and both gradients */
cpu_prepare prepare_conv;      /* and the input gradient */
cpu_prepare prepare_conv_weight_gradient;

#endif
