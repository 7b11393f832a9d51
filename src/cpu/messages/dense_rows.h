#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "cpu/messages/chunk_products.h"
#include "cpu/runtime/parallel.h"
#include "ops/check.h"

// What the products of very many rows with small weights share.
namespace edgewise::cpu {

/// The type of `rows`, which must suit these products.
inline DType type_of_rows(const Checker& check, const View& rows) {
  check.require_cpu();
  check.require(rows.width() > 0, "the weights are empty.");
  return wide_float_type(check, "the rows", rows);
}

/// What some rows add to the gradient of each parameter. One that is not wanted is empty.
template <class T>
using PartialSums = std::vector<std::vector<T>>;

/// Fills the `totals` that are not null with the sums of `of_rows(Range)` over parts of the rows.
/// Those are added in order, and the parts do not depend on the thread count.
template <class T, class OfRows>
void sum_in_parts(const Context& context, int64_t rows, int64_t row_cost,
                  const std::vector<T*>& totals, const OfRows& of_rows) {
  // Few parts leave threads idle, and many take long to add up.
  constexpr int64_t kMostParts = 64;
  const auto wanted = static_cast<std::uint64_t>(std::sqrt(rows / 16));
  const auto parts =
      std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(wanted)), 1, kMostParts);
  std::vector<PartialSums<T>> sums(parts);
  parallel_for(static_cast<int>(task_count(rows * row_cost, context.threads)), parts,
               [&](int64_t part) { sums[part] = of_rows(even_part(rows, part, parts)); });
  for (std::size_t i = 0; i < totals.size(); ++i) {
    T* total = totals[i];
    if (total == nullptr) continue;
    for_ranges(context, std::ssize(sums.front()[i]), parts, [&](Range range) {
      std::fill(total + range.begin, total + range.end, T{0});
      for (const PartialSums<T>& part : sums) {
        for (int64_t at = range.begin; at < range.end; ++at) total[at] += part[i][at];
      }
    });
  }
}

}  // namespace edgewise::cpu
