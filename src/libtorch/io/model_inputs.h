#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "edgewise/torch/exported_model.h"

namespace edgewise::detail {

/// What python/edgewise/export/package.py notes in a package. That file describes the keys.
using PackageNotes = std::unordered_map<std::string, std::string>;

/// The tensors that a compiled program takes, picked from `arguments`. They are checked against the
/// `notes`, since the program itself would read whatever memory it is given.
std::vector<at::Tensor> model_inputs(const PackageNotes& notes,
                                     const std::vector<ModelArgument>& arguments);

}  // namespace edgewise::detail
