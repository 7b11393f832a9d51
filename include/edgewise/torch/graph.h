#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "edgewise/adjacency.h"
#include "edgewise/torch/features.h"

namespace edgewise {
namespace detail {
class Relation;
struct GraphAccess;
}  // namespace detail

/// CSR or CSC. `edge_ids` is undefined when the edges are in id order.
struct Compressed {
  at::Tensor indptr;
  at::Tensor indices;
  at::Tensor edge_ids;
};

/// In bytes. Memory that several tensors share counts once.
struct MemoryUsage {
  std::int64_t formats = 0;
  /// Degrees, batch sizes and whatever else ops have cached.
  std::int64_t plans = 0;
  std::int64_t features = 0;

  [[nodiscard]] std::int64_t total() const { return formats + plans + features; }
};

/// A directed multigraph with features, or a block: edges from one set of nodes to another.
///
/// The edges never change, and copies share them. Ids are int32 or int64, and are copied and
/// checked when the graph is made. The id tensors that it returns are its own: do not write to
/// them. Other formats are made when an op needs them. Threads may share a const Graph.
class Graph {
 public:
  /// Edge i runs from `src[i]` to `dst[i]`. By default the largest id is the last node.
  Graph(const at::Tensor& src, const at::Tensor& dst,
        std::optional<std::int64_t> num_nodes = std::nullopt);
  static Graph from_csr(const Compressed& csr);
  static Graph from_csc(const Compressed& csc);
  /// Layers that get one tensor of features take the first sources to be the destinations.
  static Graph block(const at::Tensor& src, const at::Tensor& dst, std::int64_t num_src,
                     std::int64_t num_dst);

  [[nodiscard]] bool is_block() const { return dst_data_.has_value(); }
  /// For a block, sources and destinations together.
  [[nodiscard]] std::int64_t num_nodes() const;
  [[nodiscard]] std::int64_t num_src_nodes() const;
  [[nodiscard]] std::int64_t num_dst_nodes() const;
  [[nodiscard]] std::int64_t num_edges() const;
  [[nodiscard]] c10::Device device() const;
  [[nodiscard]] at::ScalarType idtype() const;

  /// Sources and destinations, in the order of the edge ids.
  [[nodiscard]] std::pair<at::Tensor, at::Tensor> edges() const;
  [[nodiscard]] Compressed csr() const;
  [[nodiscard]] Compressed csc() const;
  [[nodiscard]] at::Tensor in_degrees() const;
  [[nodiscard]] at::Tensor out_degrees() const;

  /// A block has no ndata. In any other graph srcdata and dstdata are ndata.
  [[nodiscard]] Features& ndata();
  [[nodiscard]] const Features& ndata() const;
  [[nodiscard]] Features& srcdata() { return src_data_; }
  [[nodiscard]] const Features& srcdata() const { return src_data_; }
  [[nodiscard]] Features& dstdata() { return dst_data_ ? *dst_data_ : src_data_; }
  [[nodiscard]] const Features& dstdata() const { return dst_data_ ? *dst_data_ : src_data_; }
  [[nodiscard]] Features& edata() { return edge_data_; }
  [[nodiscard]] const Features& edata() const { return edge_data_; }

  /// The formats that exist now.
  [[nodiscard]] std::vector<Format> formats() const;
  /// A graph that keeps only these formats. An op that needs another makes it for that call.
  [[nodiscard]] Graph with_formats(const std::vector<Format>& allowed) const;
  [[nodiscard]] MemoryUsage memory_usage() const;

  /// Moves the edges and the features. It throws as `require_device` does.
  [[nodiscard]] Graph to(c10::Device device) const;
  /// `idtype` is at::kInt or at::kLong.
  [[nodiscard]] Graph with_idtype(at::ScalarType idtype) const;

  /// The number of graphs that `batch` joined, or 1.
  [[nodiscard]] std::int64_t batch_size() const;
  [[nodiscard]] at::Tensor batch_num_nodes() const;
  [[nodiscard]] at::Tensor batch_num_edges() const;

 private:
  friend struct detail::GraphAccess;
  Graph(std::shared_ptr<const detail::Relation> relation, bool is_block);

  std::shared_ptr<const detail::Relation> relation_;
  /// From each node to its graph. It is null unless this is a batch.
  std::shared_ptr<const detail::Relation> members_;
  Features src_data_;
  std::optional<Features> dst_data_;
  Features edge_data_;
};

}  // namespace edgewise
