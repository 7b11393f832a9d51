#include "edgewise/torch/exported_model.h"

#include <torch/version.h>

#include "runtime/fail.h"

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 6

#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <fstream>

#include "io/model_inputs.h"

namespace edgewise {

struct ExportedModel::Package {
  explicit Package(const std::string& path) : program(path), notes(program.get_metadata()) {}

  torch::inductor::AOTIModelPackageLoader program;
  detail::PackageNotes notes;
};

ExportedModel::ExportedModel(const std::string& path) {
  if (!std::ifstream(path)) detail::refuse("ExportedModel", "cannot open '", path, "'.");
  package_ = std::make_shared<Package>(path);
  const auto version = package_->notes.find("edgewise.version");
  if (version == package_->notes.end()) {
    detail::refuse("ExportedModel", '\'', path, "' does not say what its inputs are. ",
                   "Compile it with dgl.export.save_package.");
  }
  if (version->second != "1") {
    detail::refuse("ExportedModel", '\'', path, "' is from a newer release of Edgewise.");
  }
}

std::map<std::string, at::Tensor> ExportedModel::run(
    const std::vector<ModelArgument>& arguments) const {
  const std::vector<at::Tensor> outputs =
      package_->program.run(detail::model_inputs(package_->notes, arguments));
  std::map<std::string, at::Tensor> named;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].defined())
      named[package_->notes.at(c10::str("edgewise.output.", i))] = outputs[i];
  }
  return named;
}

}  // namespace edgewise

#else

namespace edgewise {

ExportedModel::ExportedModel(const std::string& /*path*/) {
  detail::refuse("ExportedModel", "it needs libtorch 2.6 or newer, but this is " TORCH_VERSION ".");
}

std::map<std::string, at::Tensor> ExportedModel::run(
    const std::vector<ModelArgument>& /*arguments*/) const {
  return {};  // No model can be made.
}

}  // namespace edgewise

#endif
