#include "cpu/sampling/weighted.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <span>
#include <utility>

#include "cpu/runtime/parallel.h"
#include "cpu/sampling/weights.h"

namespace edgewise::cpu {
namespace {

constexpr int64_t kMostDraws = 1 << 28;
// Rows differ widely in length, so the threads get many small parts.
constexpr int64_t kWorkInPart = 1 << 17;

/// The largest of the `count` smallest `values`.
double last_of_smallest(std::span<const double> values, int64_t count) {
  // So few are all compared sooner than a partition mispredicts its branches.
  constexpr std::size_t kMostCompared = 48;
  if (values.size() > kMostCompared) {
    std::vector<double> ranked(values.begin(), values.end());
    std::ranges::nth_element(ranked, ranked.begin() + count - 1);
    return ranked[count - 1];
  }
  std::array<double, kMostCompared> smaller{};
  for (const double other : values) {
    for (std::size_t i = 0; i < values.size(); ++i) smaller[i] += other < values[i] ? 1.0 : 0.0;
  }
  std::array<double, kMostCompared> by_rank{};
  for (std::size_t i = 0; i < values.size(); ++i) by_rank[static_cast<int>(smaller[i])] = values[i];
  return *std::max_element(by_rank.begin(), by_rank.begin() + count);
}

/// Picks from one row after another.
class RowPicker {
 public:
  explicit RowPicker(const Picker& picker) : picker_(picker) {}

  /// Appends the picks of a `row`. Returns how many, or a PickFault.
  int64_t pick(const Row& row, Random random, std::vector<int64_t>& picks) {
    const Row::Survey found = read(row);
    const int64_t count = row.count(found);
    if (count <= 0) return count;
    picks.resize(picks.size() + count);
    int64_t* out = &*(picks.end() - count);
    const auto weight = [&](int64_t position) { return weights_[position - row.begin()]; };
    if (row.method(count) == Row::Method::kDraws) {
      draw_by_weight(random, found.total_weight, row.begin(), row.end(), weight, count, out);
    } else if (count == found.eligible) {
      for (int64_t at = row.begin(), done = 0; done < count; ++at) {
        out[done] = at;
        done += weight(at) > 0 ? 1 : 0;
      }
    } else {
      race(random, found, count);
      write_winners(row.begin(), count, out);
    }
    return count;
  }

 private:
  /// Keeps the weights of a `row`, and surveys them.
  Row::Survey read(const Row& row) {
    degree_ = row.end() - row.begin();
    if (room_ < degree_) {
      room_ = 2 * degree_;
      weights_ = std::make_unique_for_overwrite<double[]>(room_);
      times_ = std::make_unique_for_overwrite<double[]>(room_);
      places_ = std::make_unique_for_overwrite<int64_t[]>(room_);
    }
    return read_weights(picker_, row, weights_.get());
  }

  /// Lists runners of `Row::race`, in the row's order, among which are the first `count`.
  void race(Random random, Row::Survey found, int64_t count) {
    // At most time * total weight finish by any time, and with similar weights about so many.
    const double wanted = static_cast<double>(count) + (2.5 * std::sqrt(count)) + 1;
    double deadline = wanted / found.total_weight;
    if (static_cast<double>(found.eligible) > 1.5 * wanted) {
      for (int tries = 0; tries < 3; ++tries, deadline *= 4) {
        if (list_runners(random, deadline) >= count) return;
      }
    }
    list_runners(random, INFINITY);
  }

  /// Lists all who finish before the `deadline`, and some others. Returns how many surely do.
  int64_t list_runners(Random random, double deadline) {
    int64_t listed = 0;
    for (int64_t i = 0; i < degree_; ++i) {
      const double variate = Random(random).unit();
      random = random.after(weights_[i] > 0 ? 1 : 0);
      times_[listed] = variate;
      places_[listed] = i;
      // 1 - x is at most -log(x), which spares most of the logarithms.
      listed += 1 - variate < deadline * weights_[i] ? 1 : 0;
    }
    listed_ = listed;
    const double surely_before = deadline * (1 - 1e-9);
    int64_t early = 0;
    for (int64_t i = 0; i < listed; ++i) {
      times_[i] = Row::time_in_race(times_[i], weights_[places_[i]]);
      early += times_[i] < surely_before ? 1 : 0;
    }
    return early;
  }

  /// Of runners that tie, the earlier in the row wins.
  void write_winners(int64_t first, int64_t count, int64_t* out) const {
    const std::span<const double> times(times_.get(), listed_);
    const double last = last_of_smallest(times, count);
    int64_t ties = count - std::ranges::count_if(times, [=](double time) { return time < last; });
    for (int64_t i = 0, done = 0; done < count; ++i) {
      out[done] = first + places_[i];
      const int64_t is_tie = times[i] == last ? 1 : 0;
      done += (times[i] < last ? 1 : 0) + (ties > 0 ? is_tie : 0);
      ties -= is_tie;
    }
  }

  const Picker& picker_;
  int64_t degree_ = 0;
  int64_t room_ = 0;  // in each array. A hub touches little of the last two.
  std::unique_ptr<double[]> weights_;
  // When each listed runner finishes, and its place in the row.
  int64_t listed_ = 0;
  std::unique_ptr<double[]> times_;
  std::unique_ptr<int64_t[]> places_;
};

}  // namespace

bool WeightedPicks::suit(const CountProblem& problem) {
  const Picker& picker = problem.picker;
  if (!picker.weights.given || picker.fanout == 0 || problem.num_seeds == 0) return false;
  return picker.choice == Choice::kDistinct || (picker.choice == Choice::kWithReplacement &&
                                                picker.fanout <= kMostDraws / problem.num_seeds);
}

WeightedPicks::WeightedPicks(const Context& context, const CountProblem& problem) {
  const Picker& picker = problem.picker;
  const int64_t seeds_in_part = 1 + (kWorkInPart / seed_cost(picker));
  parts_.resize((problem.num_seeds + seeds_in_part - 1) / seeds_in_part);
  parallel_for(context.threads, std::ssize(parts_), [&](int64_t part) {
    const Range seeds = even_part(problem.num_seeds, part, std::ssize(parts_));
    RowPicker rows(picker);
    std::vector<int64_t> picks;
    for (int64_t seed = seeds.begin; seed < seeds.end; ++seed) {
      const Row row = row_of(picker, problem.seeds, seed, seeds.end);
      problem.counts[seed] = rows.pick(row, Random(picker.key, seed), picks);
    }
    parts_[part] = std::move(picks);
  });
}

void WeightedPicks::write(const Context& context, int64_t* positions) const {
  std::vector<int64_t> starts{0};
  for (const std::vector<int64_t>& part : parts_) {
    starts.push_back(starts.back() + std::ssize(part));
  }
  for_ranges(context, std::ssize(parts_), starts.back() / std::ssize(parts_), [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      std::ranges::copy(parts_[i], positions + starts[i]);
    }
  });
}

}  // namespace edgewise::cpu
