#include "edgewise/id_arrays.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>
#include <vector>

#include "cpu/runtime/parallel.h"
#include "ops/check.h"
#include "ops/ids.h"
#include "ops/random.h"

namespace edgewise {
namespace {

IdsOut output(const Checker& check, const char* name, const View& view, int64_t rows) {
  return {view.data, check.ids(name, view, rows).wide};
}

/// Passes the `wanted` ids and a few others, or without any all ids.
class IdFilter {
 public:
  IdFilter(const Checker& check, const std::optional<View>& wanted) {
    if (!wanted) return;
    const Ids ids = check.ids("the wanted rows", *wanted, wanted->rows());
    bits_.assign(std::bit_ceil<std::uint64_t>(wanted->rows()), 0);
    for (int64_t i = 0; i < wanted->rows(); ++i) {
      const int64_t id = id_at(ids, i);
      bits_[word_of(id)] |= bit_of(id);
    }
  }

  [[nodiscard]] bool passes(int64_t id) const { return (bits_[word_of(id)] & bit_of(id)) != 0; }

 private:
  [[nodiscard]] std::size_t word_of(int64_t id) const {
    return (static_cast<std::uint64_t>(id) / 64) & (bits_.size() - 1);
  }

  std::vector<std::uint64_t> bits_{UINT64_MAX};
};

using Pair = std::array<int64_t, 2>;

/// Deals the pairs to as many buckets by their rows first. That leaves little to compare, and
/// comparisons cannot be predicted.
void sort_by_row(std::span<Pair> pairs) {
  const std::vector<Pair> given(pairs.begin(), pairs.end());
  int64_t last_row = 0;
  for (const auto& [row, edge] : given) last_row = std::max(last_row, row);
  const unsigned shift = std::bit_width<std::uint64_t>(last_row / (std::ssize(given) + 1));
  const auto bucket_of = [=](int64_t row) {
    return static_cast<std::uint64_t>(std::max<int64_t>(row, 0)) >> shift;
  };
  std::vector<int64_t> starts(bucket_of(last_row) + 2);
  for (const auto& [row, edge] : given) ++starts[bucket_of(row)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const Pair& pair : given) pairs[--starts[bucket_of(pair[0])]] = pair;
  for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
    if (starts[i + 1] - starts[i] < 2) continue;
    std::sort(pairs.begin() + starts[i], pairs.begin() + starts[i + 1]);
  }
}

}  // namespace

void lay_out_runs(const Context& context, const View& lengths, const View& offsets,
                  const View& rows) {
  const Checker check{"lay_out_runs", context};
  check.require_cpu();
  const Ids given = check.ids("the lengths", lengths, lengths.rows());
  const IdsOut starts = output(check, "the offsets", offsets, lengths.rows() + 1);
  const IdsOut numbers = output(check, "the rows", rows, rows.rows());
  int64_t total = 0;
  for (int64_t run = 0; run < lengths.rows(); ++run) {
    set_id(starts, run, total);
    const int64_t length = id_at(given, run);
    total = length >= 0 && length <= rows.rows() - total ? total + length : -1;
    if (total < 0) break;
  }
  check.require(total == rows.rows(), "the sizes of a batch or of segments do not add up to its ",
                rows.rows(), " rows: they were changed in place.");
  set_id(starts, lengths.rows(), total);
  cpu::for_ranges(context, total, 1, [numbers](cpu::Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) set_id(numbers, row, row);
  });
}

void repeat_ids(const Context& context, const View& values, const View& offsets, const View& out) {
  const Checker check{"repeat_ids", context};
  check.require_cpu();
  const int64_t runs = values.rows();
  const Ids given = check.ids("the values", values, runs);
  const Ids starts = check.ids("the offsets", offsets, runs + 1);
  const IdsOut repeats = output(check, "the output", out, out.rows());
  check.require(id_at(starts, 0) == 0 && id_at(starts, runs) == out.rows(),
                "the offsets must run from 0 to the length of the output.");
  cpu::for_ranges(context, runs, 1 + (out.rows() / std::max<int64_t>(runs, 1)),
                  [&](cpu::Range range) {
                    for (int64_t run = range.begin; run < range.end; ++run) {
                      const int64_t begin = id_at(starts, run);
                      const int64_t end = id_at(starts, run + 1);
                      check.require(begin >= 0 && begin <= end && end <= out.rows(),
                                    "the offsets must ascend.");
                      const int64_t value = id_at(given, run);
                      for (int64_t place = begin; place < end; ++place)
                        set_id(repeats, place, value);
                    }
                  });
}

bool count_in_runs(const Context& context, const View& lengths, const View& rows,
                   const View& counts) {
  const Checker check{"count_in_runs", context};
  check.require_cpu();
  const int64_t count = rows.rows();
  const Ids sizes = check.ids("the lengths", lengths, lengths.rows());
  const Ids chosen = check.ids("the rows", rows, count);
  const IdsOut found = output(check, "the counts", counts, lengths.rows());
  int64_t next = 0;
  for (int64_t run = 0, begin = 0; run < lengths.rows(); ++run) {
    const int64_t size = id_at(sizes, run);
    if (size < 0 || size > INT64_MAX - begin) return false;
    const int64_t first = next;
    const int64_t end = begin + size;
    while (next < count && id_at(chosen, next) >= begin && id_at(chosen, next) < end) ++next;
    set_id(found, run, next - first);
    begin = end;
  }
  return next == count;
}

bool has_empty_row(const Context& context, const View& offsets) {
  const Checker check{"has_empty_row", context};
  check.require_cpu();
  const Ids starts = check.ids("the offsets", offsets, offsets.rows());
  for (int64_t row = 1; row < offsets.rows(); ++row) {
    if (id_at(starts, row - 1) == id_at(starts, row)) return true;
  }
  return false;
}

void draw_ids(const Context& context, std::uint64_t key, int64_t bound, const View& out) {
  const Checker check{"draw_ids", context};
  check.require_cpu();
  const IdsOut ids = output(check, "the output", out, out.rows());
  check.require(bound > 0 || out.rows() == 0, "there are no ids to draw from.");
  check.require(ids.wide || bound - 1 <= INT32_MAX, "ids below ", bound, " do not fit int32.");
  cpu::for_ranges(context, out.rows(), 1, [=](cpu::Range range) {
    Random random = Random(key, 0).after(range.begin);
    for (int64_t i = range.begin; i < range.end; ++i) set_id(ids, i, random.below(bound));
  });
}

int64_t pair_with_rows(const Context& context, const View& row_of_edge, const View& edges,
                       const std::optional<View>& wanted_rows, const View& out) {
  const Checker check{"pair_with_rows", context};
  check.require_cpu();
  const Ids rows = check.ids("the rows", row_of_edge, row_of_edge.rows());
  const Ids chosen = check.ids("the edges", edges, edges.rows());
  auto* const room =
      static_cast<Pair*>(check.matrix("the output", out, DType::kInt64, edges.rows(), 2));
  const IdFilter filter(check, wanted_rows);
  int64_t count = 0;
  for (int64_t i = 0; i < edges.rows(); ++i) {
    const int64_t edge = id_at(chosen, i);
    check.require(edge >= 0 && edge < row_of_edge.rows(), "there is no edge ", edge, '.');
    const int64_t row = id_at(rows, edge);
    room[count] = {row, edge};
    count += filter.passes(row) ? 1 : 0;
  }
  const std::span pairs(room, count);
  sort_by_row(pairs);
  // NOLINTNEXTLINE(modernize-use-ranges): clang 14 cannot compile the subrange that it returns
  return std::unique(pairs.begin(), pairs.end()) - pairs.begin();
}

}  // namespace edgewise
