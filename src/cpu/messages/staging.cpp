#include "cpu/messages/staging.h"

#include <algorithm>
#include <cstring>

#include "cpu/runtime/parallel.h"
#include "cpu/runtime/prefetch.h"
#include "edgewise/system.h"

namespace edgewise::cpu {
namespace {

// Fewer weights stay cached beside the wide rows, and more are not cached even alone.
constexpr int64_t kLeastWeightBytes = 2 << 20;
constexpr int64_t kMostWeightBytes = 32 << 20;
// Fewer wide rows leave the weights in the cache.
constexpr int64_t kLeastWideBytes = 2 << 20;

template <int kBytes>
void copy_weights(const Input weights, std::byte* out, Range edges, Fault fault) {
  constexpr int64_t kLookahead = 128;
  const auto* first = static_cast<const std::byte*>(weights.data);
  for (int64_t at = edges.begin; at < edges.end; ++at) {
    prefetch(first, id_at(weights.ids, std::min(at + kLookahead, edges.end - 1)), kBytes);
    const int64_t id = checked(id_at(weights.ids, at), weights.rows, fault);
    std::memcpy(out + (at * kBytes), first + (id * kBytes), kBytes);
  }
}

}  // namespace

bool pays_to_stage(const Messages& messages) {
  const Input& wide = messages.lhs;
  const Input& weights = messages.rhs;
  const int64_t element = size_of(messages.dtype);
  return weights.ids.data != nullptr && weights.width == 1 &&
         weights.rows * element >= kLeastWeightBytes &&
         weights.rows * element <= kMostWeightBytes && wide.ids.data != nullptr && wide.width > 1 &&
         wide.rows * wide.width * element >= kLeastWideBytes;
}

std::unique_ptr<std::byte[]> stage(const Context& context, const Messages& messages, int64_t edges,
                                   Fault fault) {
  const int64_t element = size_of(messages.dtype);
  auto staged = std::make_unique_for_overwrite<std::byte[]>(edges * element);
  advise_huge_pages(staged.get(), edges * element);
  auto* copy = copy_weights<8>;
  if (element == 4) copy = copy_weights<4>;
  if (element == 2) copy = copy_weights<2>;
  for_ranges(context, edges, 1,
             [&](Range range) { copy(messages.rhs, staged.get(), range, fault); });
  return staged;
}

}  // namespace edgewise::cpu
