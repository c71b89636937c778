/* Everything that a program needs. Link with `pkg-config --libs singa`. */
#ifndef SINGA_SINGA_H
#define SINGA_SINGA_H

#include <singa/autograd.h>
#include <singa/checkpoint.h>
#include <singa/comm.h>
#include <singa/core.h>
#include <singa/cpd.h>
#include <singa/csv.h>
#include <singa/custom.h>
#include <singa/data.h>
#include <singa/dlpack.h>
#include <singa/functions.h>
#include <singa/image.h>
#include <singa/io.h>
#include <singa/layers.h>
#include <singa/loss.h>
#include <singa/metric.h>
#include <singa/module.h>
#include <singa/nn.h>
#include <singa/nonzeros.h>
#include <singa/onnx.h>
#include <singa/ops.h>
#include <singa/optim.h>
#include <singa/pool.h>
#include <singa/records.h>
#include <singa/sequence.h>
#include <singa/sparse.h>
#include <singa/train.h>
#include <singa/zoo.h>

#endif
