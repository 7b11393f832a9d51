#pragma once

#include <cstddef>
#include <forward_list>
#include <memory>
#include <vector>

#include "cpu/kernels/tasks.h"
#include "edgewise/context.h"

namespace edgewise::cpu {

struct alignas(kMaxVectorBytes) Line {
  std::byte bytes[kMaxVectorBytes];
};

inline int64_t lines_for(int64_t bytes) { return (bytes + kMaxVectorBytes - 1) / kMaxVectorBytes; }

/// Zeroed memory that any vector may be stored to.
inline std::vector<Line> aligned_bytes(int64_t bytes) {
  return std::vector<Line>(lines_for(bytes));
}

/// What the leaf loops of one call share: their sources, and the flag for bad ids.
class Call {
 public:
  explicit Call(const char* op) : op_(op) {}

  Source source(const Input& input, DType dtype);
  /// An absent source if `data` is null and there should be rows.
  Source source(const void* data, int64_t rows, int64_t width, DType dtype, Ids ids = {}) {
    return source({data, rows, data == nullptr && rows > 0 ? 0 : width, false, ids}, dtype);
  }
  /// A source that `edges` edges read by id. Loads that straddle two cache lines are slow, so rows
  /// that are read often but do not start on a line are read from a copy where they do.
  Source gathered(const Context& context, const Input& input, DType dtype, int64_t edges);
  /// A source whose rows are written. It has no padding, and a bad id leads to a row of waste.
  Source output(void* data, int64_t rows, int64_t width, DType dtype, Ids ids);
  Fault fault() { return {&faulted_}; }
  /// Throws if a loop met an id or an offset out of range.
  void finish() const;

 private:
  /// The rows of `input`, each padded to whole lines, and a row of zeros and a line after them.
  struct AlignedCopy {
    Input input;
    std::unique_ptr<Line[]> lines;
  };

  const char* op_;
  int faulted_ = 0;
  std::forward_list<std::vector<Line>> tails_;
  std::forward_list<AlignedCopy> copies_;
};

/// Where each group of a broadcast starts in the operands' rows.
std::vector<GroupStart> group_starts(const Broadcast& broadcast);

}  // namespace edgewise::cpu
