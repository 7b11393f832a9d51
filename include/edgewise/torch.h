#pragma once

// The whole libtorch front end. docs/cpp.md is the guide.
#include "edgewise/error.h"
#include "edgewise/torch/batching.h"
#include "edgewise/torch/device.h"
#include "edgewise/torch/exported_model.h"
#include "edgewise/torch/files.h"
#include "edgewise/torch/graph.h"
#include "edgewise/torch/nn/gatconv.h"
#include "edgewise/torch/nn/ginconv.h"
#include "edgewise/torch/nn/graphconv.h"
#include "edgewise/torch/nn/sageconv.h"
#include "edgewise/torch/ops.h"
#include "edgewise/torch/readout.h"
#include "edgewise/torch/sampling.h"
#include "edgewise/torch/transforms.h"
#include "edgewise/torch/weights.h"
