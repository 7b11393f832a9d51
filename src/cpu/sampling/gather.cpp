#include <algorithm>
#include <cstddef>
#include <cstring>

#include "cpu/sampling/sampling.h"
#include "edgewise/system.h"

namespace edgewise::cpu {
namespace {

/// `kBytes` is the size of a row, or 0 to take it from the problem. That is a copy, so that the
/// compiler knows that no store changes it.
template <int64_t kBytes>
void gather_range(const GatherProblem problem, Range range) {
  constexpr int64_t kLookahead = 96;
  constexpr int64_t kLine = 64;
  const int64_t bytes = kBytes > 0 ? kBytes : problem.row_bytes;
  // The processor fetches the rest of a long row by itself.
  const int64_t fetched = std::min(bytes, 8 * kLine);
  const int64_t ahead = kLookahead / (1 + (fetched / 2 / kLine));
  for (int64_t row = range.begin; row < range.end; ++row) {
    if (row + ahead < range.end) {
      const auto start = static_cast<std::uint64_t>(id_at(problem.ids, row + ahead)) * bytes;
      for (int64_t line = 0; line < fetched; line += kLine) {
        prefetch(problem.source, static_cast<int64_t>(start + line), 1);
      }
      // A row seldom starts where a line does.
      if (kBytes == 0) prefetch(problem.source, static_cast<int64_t>(start + fetched - 1), 1);
    }
    const int64_t id = id_at(problem.ids, row);
    std::byte* out = static_cast<std::byte*>(problem.out) + (row * bytes);
    if (in_range(id, problem.rows)) [[likely]] {
      std::memcpy(out, static_cast<const std::byte*>(problem.source) + (id * bytes), bytes);
    } else {
      std::memset(out, 0, bytes);
    }
  }
}

/// Single numbers from a cached source, where fetching ahead would cost more than the copy.
template <class Number, class Id>
void gather_cached(const GatherProblem problem, Range range) {
  const auto* const ids = static_cast<const Id*>(problem.ids.data);
  const auto* const source = static_cast<const std::byte*>(problem.source);
#pragma GCC unroll 4
  for (int64_t row = range.begin; row < range.end; ++row) {
    Number value = 0;
    if (in_range(ids[row], problem.rows)) [[likely]] {
      std::memcpy(&value, source + (ids[row] * sizeof value), sizeof value);
    }
    std::memcpy(static_cast<std::byte*>(problem.out) + (row * sizeof value), &value, sizeof value);
  }
}

template <class Number>
auto* gather_of_numbers(const GatherProblem& problem) {
  constexpr int64_t kMostCached = (1U << 22U) / sizeof(Number);
  if (problem.rows > kMostCached) return &gather_range<sizeof(Number)>;
  return problem.ids.wide ? &gather_cached<Number, int64_t> : &gather_cached<Number, std::int32_t>;
}

}  // namespace

void run(const Context& context, const GatherProblem& problem) {
  const int64_t bytes = problem.row_bytes;
  auto* gather = gather_range<0>;
  if (bytes == 4) gather = gather_of_numbers<std::int32_t>(problem);
  if (bytes == 8) gather = gather_of_numbers<int64_t>(problem);
  advise_huge_pages(problem.out, problem.count * bytes);
  for_ranges(context, problem.count, kRandomRead + (bytes / 4),
             [&](Range range) { gather(problem, range); });
}

}  // namespace edgewise::cpu
