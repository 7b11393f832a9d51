#pragma once

#include <algorithm>
#include <array>
#include <mutex>
#include <numeric>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cpu/sampling/weights.h"
#include "ops/picking.h"

// Weighted walks return to the same hubs again and again. So one call adds up the weights of a long
// row once, and later steps search those sums. The walks are those that a plain Row gives.
namespace edgewise::cpu {

struct RunningSums {
  Row::Survey survey{};
  /// Up to the last edge with a positive weight.
  std::vector<double> sums;
};

/// The sums of one relation's rows, for all threads of one call.
class KnownSums {
 public:
  /// Null for a row that is too short to repay them, or if too many are kept already.
  const RunningSums* of(const Picker& picker, const Row& row) {
    const int64_t degree = row.end() - row.begin();
    if (degree < kLeastDegree) return nullptr;
    Shelf& shelf = shelves_[row.begin() % kShelves];
    const std::scoped_lock lock(shelf.mutex);
    if (const auto known = shelf.rows.find(row.begin()); known != shelf.rows.end()) {
      return &known->second;
    }
    if (shelf.count > kMostSums / kShelves) return nullptr;
    shelf.count += degree;
    return &shelf.rows.emplace(row.begin(), summed(picker, row)).first->second;
  }

 private:
  static constexpr int64_t kLeastDegree = 64;
  static constexpr int64_t kMostSums = 1 << 24;
  // Each has its own lock, so that threads seldom wait.
  static constexpr int64_t kShelves = 61;

  struct Shelf {
    std::mutex mutex;
    std::unordered_map<int64_t, RunningSums> rows;
    int64_t count = 0;
  };

  static RunningSums summed(const Picker& picker, const Row& row) {
    std::vector<double> sums(row.end() - row.begin());
    const Row::Survey survey = read_weights(picker, row, sums.data());
    while (!sums.empty() && sums.back() <= 0) sums.pop_back();
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
    return {survey, std::move(sums)};
  }

  std::array<Shelf, kShelves> shelves_;
};

/// A Row for a step of a weighted walk, which draws one edge at a time.
class SummedRow : public Row {
 public:
  SummedRow(const Picker& picker, int64_t node, KnownSums& known)
      : Row(picker, node), summed_(known.of(picker, *this)) {
    if (summed_ == nullptr) fetch_weights(picker, *this);
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the steps are templates
  [[nodiscard]] Survey survey() const {
    return summed_ != nullptr ? summed_->survey : Row::survey();
  }

  int64_t draw(Random& random, Survey found, int64_t count, int64_t* out) const {
    if (summed_ == nullptr || count != 1 || found.eligible <= 0 || summed_->sums.empty()) {
      return Row::draw(random, found, count, out);
    }
    const std::vector<double>& sums = summed_->sums;
    const double target = (1 - next_above(random, 1, 1)) * found.total_weight;
    *out = begin() + (std::upper_bound(sums.begin(), sums.end() - 1, target) - sums.begin());
    return 1;
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  const RunningSums* summed_;
};

}  // namespace edgewise::cpu
