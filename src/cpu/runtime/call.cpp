#include "cpu/runtime/call.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cpu/runtime/parallel.h"
#include "ops/check.h"

namespace edgewise::cpu {
namespace {

// With this many reads of a row, copying it is a few percent of the work.
constexpr int64_t kLeastReadsPerRow = 64;
// Larger matrices wait for memory wherever their rows start, and their copies would show.
constexpr int64_t kMostCopiedBytes = 64 << 20;

bool pays_to_align(const Input& input, int64_t row_bytes, int64_t edges) {
  if (input.at_row || input.ids.data == nullptr || input.rows == 0 || row_bytes == 0) return false;
  const int64_t padded = lines_for(row_bytes) * kMaxVectorBytes;
  const bool is_aligned =
      padded == row_bytes && reinterpret_cast<std::uintptr_t>(input.data) % kMaxVectorBytes == 0;
  const bool stays_compact = padded - row_bytes <= row_bytes / 3;
  return !is_aligned && stays_compact && input.rows <= edges / kLeastReadsPerRow &&
         input.rows <= kMostCopiedBytes / padded;
}

std::unique_ptr<Line[]> copy_aligned(const Context& context, const Input& input,
                                     int64_t row_bytes) {
  const int64_t stride = lines_for(row_bytes);
  const int64_t count = input.rows * stride;
  // Left uninitialised, so that the threads that fill it also fault it in.
  std::unique_ptr<Line[]> lines(new Line[count + stride + 1]);
  advise_huge_pages(lines.get(), count * sizeof(Line));
  std::fill_n(&lines[count], stride + 1, Line{});
  const auto* from = static_cast<const std::byte*>(input.data);
  for_ranges(context, input.rows, input.width, [&](Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      lines[((row + 1) * stride) - 1] = {};
      std::memcpy(&lines[row * stride], from + (row * row_bytes), row_bytes);
    }
  });
  return lines;
}

}  // namespace

Source Call::source(const Input& input, DType dtype) {
  if (input.width == 0) return {input, 0, nullptr, 0, fault()};
  const int64_t row_bytes = input.width * size_of(dtype);
  const int64_t tail_rows = std::min(input.rows, (kMaxVectorBytes + row_bytes - 1) / row_bytes);
  const int64_t tail_start = input.rows - tail_rows;
  auto& tail = tails_.emplace_front(aligned_bytes(((tail_rows + 1) * row_bytes) + kMaxVectorBytes));
  if (tail_rows > 0) {
    std::memcpy(tail.data(), static_cast<const std::byte*>(input.data) + (tail_start * row_bytes),
                tail_rows * row_bytes);
  }
  return {input, row_bytes, tail.front().bytes, tail_start, fault()};
}

Source Call::gathered(const Context& context, const Input& input, DType dtype, int64_t edges) {
  const int64_t row_bytes = input.width * size_of(dtype);
  if (!pays_to_align(input, row_bytes, edges)) return source(input, dtype);
  auto copy = std::ranges::find_if(copies_, [&](const AlignedCopy& made) {
    return made.input.data == input.data && made.input.rows == input.rows &&
           made.input.width == input.width;
  });
  if (copy == copies_.end()) {
    copies_.push_front({input, copy_aligned(context, input, row_bytes)});
    copy = copies_.begin();
  }
  const int64_t stride = lines_for(row_bytes);
  return {{copy->lines.get(), input.rows, input.width, false, input.ids},
          stride * kMaxVectorBytes,
          copy->lines[input.rows * stride].bytes,
          input.rows,
          fault()};
}

Source Call::output(void* data, int64_t rows, int64_t width, DType dtype, Ids ids) {
  const int64_t row_bytes = width * size_of(dtype);
  advise_huge_pages(data, rows * row_bytes);
  auto& waste = tails_.emplace_front(aligned_bytes(row_bytes));
  return {{data, rows, width, false, ids}, row_bytes, waste.front().bytes, rows, fault()};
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
