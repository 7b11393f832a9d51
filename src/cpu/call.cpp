#include "cpu/call.h"

#include <algorithm>
#include <cstring>

#include "ops/check.h"

namespace edgewise::cpu {
namespace {

// A smaller operand stays in the L2 cache, where prefetching only costs instructions.
constexpr int64_t kLeastPrefetchedBytes = 512 << 10;

}  // namespace

Source Call::source(const Input& input, DType dtype) {
  if (input.width == 0) return {};
  const int64_t row_bytes = input.width * size_of(dtype);
  const int64_t tail_rows = std::min(input.rows, (kMaxVectorBytes + row_bytes - 1) / row_bytes);
  const int64_t tail_start = input.rows - tail_rows;
  auto& tail = tails_.emplace_front(aligned_bytes(((tail_rows + 1) * row_bytes) + kMaxVectorBytes));
  if (tail_rows > 0) {
    std::memcpy(tail.data(), static_cast<const std::byte*>(input.data) + (tail_start * row_bytes),
                tail_rows * row_bytes);
  }
  const bool scattered =
      input.ids.data != nullptr && input.rows * row_bytes > kLeastPrefetchedBytes;
  return {input, tail.data(), tail_start, scattered, fault()};
}

void Call::finish() const {
  if (faulted_ != 0) {
    fail(op_,
         "an id or an indptr offset is out of range. "
         "Were the graph's id tensors changed in place after it was made?");
  }
}

std::vector<GroupStart> group_starts(const Broadcast& broadcast) {
  std::vector<GroupStart> starts(broadcast.groups);
  for (int64_t group = 0; group < broadcast.groups; ++group) {
    int64_t rest = group;
    for (int dim = 0; dim < broadcast.ndim; ++dim) {
      starts[group].lhs += rest % broadcast.sizes[dim] * broadcast.lhs_strides[dim];
      starts[group].rhs += rest % broadcast.sizes[dim] * broadcast.rhs_strides[dim];
      rest /= broadcast.sizes[dim];
    }
  }
  return starts;
}

}  // namespace edgewise::cpu
