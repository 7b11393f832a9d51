#include "edgewise/torch/features.h"

#include "fail.h"
#include "ids.h"

namespace edgewise {

const at::Tensor& Features::operator[](const std::string& name) const {
  if (const auto found = tensors_.find(name); found != tensors_.end()) return found->second;
  std::string known;
  for (const auto& [other, values] : tensors_) known += (known.empty() ? "'" : ", '") + other + "'";
  detail::refuse("Features", "there is no feature '", name,
                 "'. There are: ", known.empty() ? "none" : known, '.');
}

void Features::set(const std::string& name, const at::Tensor& values) {
  if (!values.defined()) detail::refuse("Features", '\'', name, "' is an undefined tensor.");
  if (values.dim() == 0 || values.size(0) != rows_) {
    detail::refuse("Features", '\'', name, "' has shape ", values.sizes(), ", but needs ", rows_,
                   " rows.");
  }
  if (values.device() != device_) {
    detail::refuse("Features", '\'', name, "' is on ", values.device(), " but the graph is on ",
                   device_, ". Move one of them with to().");
  }
  tensors_[name] = values;
}

Features Features::to(c10::Device device) const {
  // A bare "cuda" becomes the current GPU.
  Features moved(rows_, at::empty({0}, device).device());
  for (const auto& [name, values] : tensors_) moved.set(name, values.to(device));
  return moved;
}

Features Features::select(const at::Tensor& ids) const {
  detail::check_id_range("Features", "ids", ids, rows_);
  Features chosen(ids.size(0), device_);
  const at::Tensor near = ids.to(device_);
  for (const auto& [name, values] : tensors_) chosen.set(name, values.index_select(0, near));
  return chosen;
}

}  // namespace edgewise
