#include "edgewise/torch/graph.h"

#include <algorithm>
#include <set>

#include "access.h"
#include "edgewise/torch/device.h"
#include "fail.h"
#include "ids.h"

namespace edgewise {
namespace {

detail::RelationPtr square_from_coo(const at::Tensor& src, const at::Tensor& dst,
                                    std::optional<int64_t> num_nodes) {
  const char* caller = "Graph";
  if (!num_nodes) {
    num_nodes =
        std::max(detail::id_bound(caller, "src", src), detail::id_bound(caller, "dst", dst));
  }
  return detail::checked_relation(caller, Format::kCoo, {src, dst}, *num_nodes, *num_nodes);
}

detail::RelationPtr square_from_rows(Format format, const Compressed& rows) {
  detail::check_id_vector("Graph", "indptr", rows.indptr);
  const int64_t nodes = std::max<int64_t>(rows.indptr.size(0) - 1, 0);
  return detail::checked_relation("Graph", format, {rows.indptr, rows.indices, rows.edge_ids},
                                  nodes, nodes);
}

Compressed as_compressed(const detail::Arrays& arrays) {
  return {arrays.first, arrays.second, arrays.edge_ids};
}

/// Adds up the storage of tensors, each allocation once.
class ByteCounter {
 public:
  int64_t add(const at::Tensor& tensor) {
    if (!tensor.defined() || !tensor.has_storage()) return 0;
    const c10::Storage& storage = tensor.storage();
    const bool is_new = seen_.insert(storage.unsafeGetStorageImpl()).second;
    return is_new ? static_cast<int64_t>(storage.nbytes()) : 0;
  }

  int64_t add(const std::vector<at::Tensor>& tensors) {
    int64_t bytes = 0;
    for (const at::Tensor& tensor : tensors) bytes += add(tensor);
    return bytes;
  }

 private:
  std::set<const void*> seen_;
};

}  // namespace

void detail::refuse_block(const char* caller, const Graph& graph) {
  if (graph.is_block()) refuse(caller, "the graph is a block, which has two sets of nodes.");
}

Graph::Graph(detail::RelationPtr relation, bool is_block)
    : relation_(std::move(relation)),
      src_data_(num_src_nodes(), device()),
      edge_data_(num_edges(), device()) {
  if (is_block) dst_data_.emplace(num_dst_nodes(), device());
}

Graph::Graph(const at::Tensor& src, const at::Tensor& dst, std::optional<int64_t> num_nodes)
    : Graph(square_from_coo(src, dst, num_nodes), false) {}

Graph Graph::from_csr(const Compressed& csr) {
  return {square_from_rows(Format::kCsr, csr), false};
}
Graph Graph::from_csc(const Compressed& csc) {
  return {square_from_rows(Format::kCsc, csc), false};
}

Graph Graph::block(const at::Tensor& src, const at::Tensor& dst, int64_t num_src, int64_t num_dst) {
  return {detail::checked_relation("Graph", Format::kCoo, {src, dst}, num_src, num_dst), true};
}

int64_t Graph::num_nodes() const { return num_src_nodes() + (is_block() ? num_dst_nodes() : 0); }
int64_t Graph::num_src_nodes() const { return relation_->count(Target::kSrc); }
int64_t Graph::num_dst_nodes() const { return relation_->count(Target::kDst); }
int64_t Graph::num_edges() const { return relation_->count(Target::kEdge); }
c10::Device Graph::device() const { return relation_->device(); }
at::ScalarType Graph::idtype() const { return relation_->idtype(); }

std::pair<at::Tensor, at::Tensor> Graph::edges() const {
  const detail::Arrays coo = relation_->arrays(Format::kCoo);
  return {coo.first, coo.second};
}

Compressed Graph::csr() const { return as_compressed(relation_->arrays(Format::kCsr)); }
Compressed Graph::csc() const { return as_compressed(relation_->arrays(Format::kCsc)); }
at::Tensor Graph::in_degrees() const { return relation_->degrees(Target::kDst).clone(); }
at::Tensor Graph::out_degrees() const { return relation_->degrees(Target::kSrc).clone(); }

Features& Graph::ndata() {
  detail::refuse_block("ndata", *this);
  return src_data_;
}

const Features& Graph::ndata() const {
  detail::refuse_block("ndata", *this);
  return src_data_;
}

std::vector<Format> Graph::formats() const {
  std::vector<Format> made;
  for (const Format format : detail::kFormats) {
    if (relation_->has(format)) made.push_back(format);
  }
  return made;
}

Graph Graph::with_formats(const std::vector<Format>& allowed) const {
  if (allowed.empty()) detail::refuse("with_formats", "a graph needs at least one format.");
  const bool keeps = std::ranges::find(allowed, relation_->layout()) != allowed.end();
  const Format layout = keeps ? relation_->layout() : allowed[0];
  // A relation of its own converts, lest this graph keep the new format too.
  const detail::RelationPtr origin =
      relation_->has(layout) ? relation_ : relation_->to(relation_->id_options());
  Graph graph = *this;
  graph.relation_ = std::make_shared<detail::Relation>(layout, origin->arrays(layout),
                                                       num_src_nodes(), num_dst_nodes(), allowed);
  return graph;
}

MemoryUsage Graph::memory_usage() const {
  ByteCounter counter;
  MemoryUsage usage;
  usage.formats = counter.add(relation_->format_tensors());
  usage.plans = counter.add(relation_->plan_tensors());
  if (members_) {
    usage.plans += counter.add(members_->format_tensors()) + counter.add(members_->plan_tensors());
  }
  for (const Features* features : {&srcdata(), &dstdata(), &edata()}) {
    for (const auto& [name, values] : *features) usage.features += counter.add(values);
  }
  return usage;
}

Graph Graph::to(c10::Device device) const {
  device = require_device(device);
  if (device == this->device()) return *this;
  Graph graph(relation_->to(relation_->id_options().device(device)), is_block());
  if (members_) graph.members_ = members_->to(members_->id_options().device(device));
  graph.src_data_ = src_data_.to(device);
  if (dst_data_) graph.dst_data_ = dst_data_->to(device);
  graph.edge_data_ = edge_data_.to(device);
  return graph;
}

Graph Graph::with_idtype(at::ScalarType idtype) const {
  if (idtype != at::kInt && idtype != at::kLong) {
    detail::refuse("with_idtype", "ids must be int32 or int64, not ", idtype, '.');
  }
  if (idtype == this->idtype()) return *this;
  detail::check_count("with_idtype", std::max({num_src_nodes(), num_dst_nodes(), num_edges()}),
                      idtype);
  Graph graph = *this;
  graph.relation_ = relation_->to(relation_->id_options().dtype(idtype));
  return graph;
}

int64_t Graph::batch_size() const { return members_ ? members_->count(Target::kDst) : 1; }

at::Tensor Graph::batch_num_nodes() const {
  return detail::node_groups("batch_num_nodes", *this)->degrees(Target::kDst).clone();
}

at::Tensor Graph::batch_num_edges() const {
  return detail::edge_groups(*this)->degrees(Target::kDst);
}

}  // namespace edgewise
