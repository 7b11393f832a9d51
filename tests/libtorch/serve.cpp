// serve MODEL.pt2 INPUTS OUTPUTS: runs a model from AOTInductor on each list of tensors in INPUTS.
// It names nothing of Edgewise, so the ops are there only if linking edgewise::torch is enough.
#include <c10/core/InferenceMode.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/csrc/jit/serialization/pickle.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  std::ifstream input(argv[2], std::ios::binary);
  const c10::IValue requests = torch::jit::pickle_load({std::istreambuf_iterator<char>(input), {}});
  const c10::InferenceMode inference;
  torch::inductor::AOTIModelPackageLoader model(argv[1]);
  std::vector<c10::IValue> answers;
  for (const c10::IValue& request : requests.toListRef()) {
    std::vector<at::Tensor> tensors;
    for (const c10::IValue& value : request.toListRef()) tensors.push_back(value.toTensor());
    answers.emplace_back(model.run(tensors)[0]);
  }
  const std::vector<char> bytes = torch::jit::pickle_save(c10::ivalue::Tuple::create(answers));
  std::ofstream(argv[3], std::ios::binary).write(bytes.data(), std::ssize(bytes));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
