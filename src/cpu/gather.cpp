#include <cstddef>
#include <cstring>

#include "cpu/sampling.h"

namespace edgewise::cpu {

void run(const Context& context, const GatherProblem& problem) {
  const int64_t bytes = problem.row_bytes;
  for_ranges(context, problem.count, kRandomRead + (bytes / 4), [&](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t id = load(problem.ids, row);
      std::byte* out = static_cast<std::byte*>(problem.out) + (row * bytes);
      if (in_range(id, problem.rows)) {
        std::memcpy(out, static_cast<const std::byte*>(problem.source) + (id * bytes), bytes);
      } else {
        std::memset(out, 0, bytes);
      }
    }
  });
}

}  // namespace edgewise::cpu
