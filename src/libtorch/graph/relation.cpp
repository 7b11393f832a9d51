#include "graph/relation.h"

#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "graph/formats.h"

namespace edgewise::detail {
namespace {

template <class Key>
std::vector<Tensor> all_tensors(const std::map<Key, Arrays>& cache) {
  std::vector<Tensor> tensors;
  for (const auto& [key, arrays] : cache) {
    tensors.insert(tensors.end(), {arrays.first, arrays.second, arrays.edge_ids});
  }
  return tensors;
}

}  // namespace

Relation::Relation(Format layout, const Arrays& arrays, int64_t num_src, int64_t num_dst,
                   std::vector<Format> allowed)
    : layout_(layout),
      stored_(arrays),
      num_src_(num_src),
      num_dst_(num_dst),
      allowed_(std::move(allowed)) {
  formats_[layout] = arrays;
}

int64_t Relation::count(Target target) const {
  if (target == Target::kEdge) return stored_.second.size(0);
  return target == Target::kSrc ? num_src_ : num_dst_;
}

bool Relation::allows(Format format) const {
  return std::ranges::find(allowed_, format) != allowed_.end();
}

bool Relation::has(Format format) const {
  const std::scoped_lock lock(mutex_);
  return formats_.contains(format);
}

edgewise::plan::RelationFacts Relation::facts() const {
  edgewise::plan::RelationFacts found{num_src_, num_dst_, count(Target::kEdge), {}, {}};
  found.is_on_gpu = stored().first.is_cuda();
  for (const Format format : allowed_) found.allowed.add(format);
  const std::scoped_lock lock(mutex_);
  for (const auto& [format, arrays] : formats_) found.made.add(format);
  return found;
}

Arrays Relation::arrays(Format format) const {
  const std::scoped_lock lock(mutex_);
  if (has(format)) return formats_[format];
  // A cached inference tensor would break the training step that follows.
  const c10::InferenceMode ordinary(false);
  Arrays made = has(Format::kCoo) ? formats_[Format::kCoo] : to_coo(*this);
  if (format != Format::kCoo) made = from_coo(*this, made, format);
  if (allows(format)) formats_[format] = made;
  return made;
}

Arrays Relation::plan(const std::string& name, const std::function<Arrays()>& make) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = plans_.find(name); found != plans_.end()) return found->second;
  const c10::InferenceMode ordinary(false);
  return plans_.emplace(name, make()).first->second;
}

Tensor Relation::degrees(Target side) const {
  const auto count_edges = [&]() -> Arrays {
    if (has(grouped_by(side))) return {arrays(grouped_by(side)).first.diff(), {}};
    const Tensor ends =
        layout_ == Format::kCoo && side == Target::kSrc ? stored_.first : stored_.second;
    return {at::zeros({count(side)}, id_options()).index_add_(0, ends, at::ones_like(ends)), {}};
  };
  return plan(side == Target::kSrc ? "out-degrees" : "in-degrees", count_edges).first;
}

Tensor Relation::degree_power(Target side, double power, at::ScalarType dtype) const {
  const auto raise = [&]() -> Arrays {
    const Tensor wide = degrees(side).clamp_min(1).to(accumulator(dtype));
    return {wide.pow(power).to(dtype).unsqueeze(1), {}};
  };
  const std::string name = side == Target::kSrc ? "out-degree power " : "in-degree power ";
  return plan(name + std::to_string(std::bit_cast<int64_t>(power)) + c10::toString(dtype), raise)
      .first;
}

at::ScalarType Relation::type_for_power(Target side, double power, at::ScalarType dtype) const {
  // Float16 has its full precision from 2^-14 to 2^15.
  const auto fits = [&](int64_t degree) {
    return degree <= 1 || std::abs(power) * std::log2(degree) <= 14;
  };
  if (dtype != at::kHalf || fits(count(Target::kEdge))) return dtype;
  const auto look = [&]() -> Arrays { return {degrees(side).max().cpu(), {}}; };
  const char* name = side == Target::kSrc ? "largest out-degree" : "largest in-degree";
  return fits(plan(name, look).first.item<int64_t>()) ? dtype : at::kFloat;
}

bool Relation::reaches_all() const {
  // The answer is kept on the host, so that a GPU is waited for only once.
  const auto look = [&]() -> Arrays { return {degrees(Target::kDst).all().cpu(), {}}; };
  return plan("reaches all", look).first.item<bool>();
}

int64_t Relation::count_large_gather() const {
  const std::scoped_lock lock(mutex_);
  return ++large_gathers_;
}

std::vector<Tensor> Relation::format_tensors() const {
  const std::scoped_lock lock(mutex_);
  return all_tensors(formats_);
}

std::vector<Tensor> Relation::plan_tensors() const {
  const std::scoped_lock lock(mutex_);
  return all_tensors(plans_);
}

std::vector<Tensor> Relation::held_tensors() const {
  std::vector<Tensor> tensors = format_tensors();
  std::ranges::copy(plan_tensors(), std::back_inserter(tensors));
  return tensors;
}

RelationPtr Relation::restricted_to(const std::vector<Format>& allowed) const {
  const Format layout = std::ranges::find(allowed, layout_) != allowed.end() ? layout_ : allowed[0];
  // Another relation converts, lest this one keep the new format too.
  const Arrays kept =
      has(layout) ? arrays(layout) : Relation(layout_, stored_, num_src_, num_dst_).arrays(layout);
  return std::make_shared<Relation>(layout, kept, num_src_, num_dst_, allowed);
}

RelationPtr Relation::to(const at::TensorOptions& options) const {
  const c10::InferenceMode ordinary(false);
  const auto move = [&](const Tensor& ids) { return ids.defined() ? ids.to(options) : ids; };
  const Arrays moved{move(stored_.first), move(stored_.second), move(stored_.edge_ids)};
  return std::make_shared<Relation>(layout_, moved, num_src_, num_dst_, allowed_);
}

RelationPtr make_relation(Format layout, const Arrays& arrays, int64_t num_src, int64_t num_dst) {
  return std::make_shared<Relation>(layout, arrays, num_src, num_dst);
}

RelationPtr make_segments(const Tensor& lengths, int64_t total) {
  const Tensor indptr = at::constant_pad_nd(lengths.cumsum(0), {1, 0});
  return make_relation(Format::kCsc, {indptr, at::arange(total, indptr.options())}, total,
                       lengths.size(0));
}

}  // namespace edgewise::detail
