#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <string>

namespace edgewise {

/// The names under which a sampled graph keeps the ids that its nodes and edges had before.
inline constexpr const char* kNodeId = "_ID";
inline constexpr const char* kEdgeId = "_ID";

/// Named tensors on one device, each with a row for every node or for every edge.
class Features {
 public:
  Features(std::int64_t rows, c10::Device device) : rows_(rows), device_(device) {}

  /// Throws if there is no such feature.
  [[nodiscard]] const at::Tensor& operator[](const std::string& name) const;
  /// Throws unless `values` has the right number of rows and is on the right device.
  void set(const std::string& name, const at::Tensor& values);
  void erase(const std::string& name) { tensors_.erase(name); }

  [[nodiscard]] bool contains(const std::string& name) const { return tensors_.contains(name); }
  [[nodiscard]] std::size_t size() const { return tensors_.size(); }
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] auto begin() const { return tensors_.begin(); }
  [[nodiscard]] auto end() const { return tensors_.end(); }

  [[nodiscard]] Features to(c10::Device device) const;
  /// The rows `ids` of every feature.
  [[nodiscard]] Features select(const at::Tensor& ids) const;

 private:
  std::int64_t rows_;
  c10::Device device_;
  std::map<std::string, at::Tensor> tensors_;
};

}  // namespace edgewise
