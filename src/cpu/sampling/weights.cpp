#include "cpu/sampling/weights.h"

#include <cmath>
#include <span>

namespace edgewise::cpu {
namespace {

template <class T>
void gather(const Picker& picker, int64_t first, std::span<double> out) {
  const Ids edge_ids = picker.graph.edge_ids;
  const auto* given = static_cast<const T*>(picker.weights.data);
  const int64_t size = picker.weights.size;
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    const int64_t edge = id_at(edge_ids, first + i);
    if (!in_range(edge, size)) [[unlikely]] {
      out[i] = NAN;
    } else if constexpr (sizeof(T) == 1) {
      out[i] = std::min<int>(given[edge], 1);
    } else {
      out[i] = static_cast<double>(given[edge]);
    }
  }
}

auto* gather_for(WeightType type) {
  switch (type) {
    case WeightType::kMask:
      return &gather<std::uint8_t>;
    case WeightType::kFloat32:
      return &gather<float>;
    case WeightType::kFloat64:
      return &gather<double>;
    case WeightType::kInt32:
      return &gather<std::int32_t>;
    default:
      return &gather<int64_t>;
  }
}

/// The last tag is known to end with the row.
void repeat_by_tag(const WeightArray& weights, const Row& row, std::span<double> out) {
  for (int64_t tag = 0, at = 0; tag < weights.size; ++tag) {
    const int64_t end = std::clamp(row.end_of_tag(tag), at, std::ssize(out));
    std::fill(out.data() + at, out.data() + end, weight_of(weights, tag));
    at = end;
  }
}

// Inlined, it keeps its sum in memory.
[[gnu::noinline]] Row::Survey survey_of(std::span<const double> weights) {
  int64_t eligible = 0;
  double total = 0;
  double least = 0;
  for (const double weight : weights) {
    eligible += weight > 0 ? 1 : 0;
    total += weight;
    least = std::min(least, weight);
  }
  return {least < 0 ? int64_t{kBadWeight} : eligible, total};  // A NaN shows in the total.
}

}  // namespace

Row::Survey read_weights(const Picker& picker, const Row& row, double* out) {
  const std::span weights(out, row.end() - row.begin());
  if (weights.empty()) return row.survey();
  if (picker.tag_offsets.data == nullptr) {
    gather_for(picker.weights.type)(picker, row.begin(), weights);
  } else if (in_range(picker.weights.size - 1, std::ssize(weights))) {
    repeat_by_tag(picker.weights, row, weights);
  } else {
    for (int64_t at = row.begin(); at < row.end(); ++at) out[at - row.begin()] = row.weight(at);
  }
  for (int64_t at = row.begin(); row.has_excluded() && at < row.end(); ++at) {
    if (row.is_excluded(at)) out[at - row.begin()] = 0;
  }
  return row.checked(survey_of(weights));
}

}  // namespace edgewise::cpu
