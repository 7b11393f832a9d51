#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "ops/bisect.h"
#include "ops/random.h"
#include "ops/sampling_problem.h"
#include "ops/shortlist.h"

// Picks edges from one row. The CPU and CUDA back ends both run this, and so pick the same edges.
namespace edgewise {

EDGEWISE_HOST_DEVICE inline double weight_of(const WeightArray& weights, int64_t index) {
  switch (weights.type) {
    case WeightType::kMask:
      return static_cast<const std::uint8_t*>(weights.data)[index] != 0 ? 1 : 0;
    case WeightType::kFloat32:
      return static_cast<const float*>(weights.data)[index];
    case WeightType::kFloat64:
      return static_cast<const double*>(weights.data)[index];
    default:
      return static_cast<double>(id_at({weights.data, weights.type == WeightType::kInt64}, index));
  }
}

/// Whether `Row::pick` needs room for ranks.
EDGEWISE_HOST_DEVICE inline bool uses_ranks(const Picker& picker) {
  return picker.weights.given || picker.num_excluded > 0;
}

// Floyd's method looks through its picks so far, at about this many for the cost of one draw.
inline constexpr int64_t kComparisonsPerDraw = 8;

/// Writes `count` distinct uniform positions from `begin` to `end`, of which there are more.
EDGEWISE_HOST_DEVICE inline void pick_distinct(Random& random, int64_t begin, int64_t end,
                                               int64_t count, int64_t* out) {
  const int64_t degree = end - begin;
  if (count > INT32_MAX || count * count / kComparisonsPerDraw > degree) {
    // Selection sampling: one pass over the row.
    for (int64_t position = begin, done = 0; done < count; ++position) {
      out[done] = position;
      done += random.below(end - position) < count - done ? 1 : 0;
    }
    return;
  }
  // Floyd's method: one draw per pick. A bit for each place modulo 64 spares most comparisons.
  std::uint64_t taken = 0;
  for (int64_t done = 0; done < count; ++done) {
    const int64_t last = degree - count + done;
    int64_t place = random.below(last + 1);
    bool repeats = (taken & bit_of(place)) != 0;
    if (degree > 64 && repeats) {
      repeats = false;
      for (int64_t i = 0; i < done; ++i) repeats |= out[i] == begin + place;
    }
    place += (last - place) * static_cast<int64_t>(repeats);
    taken |= bit_of(place);
    out[done] = begin + place;
  }
}

/// Makes `left` uniform variates in ascending order. Given the distance of the last one to 1, which
/// starts at 1, it returns that of the next.
EDGEWISE_HOST_DEVICE inline double next_above(Random& random, double above, int64_t left) {
  const double variate = random.unit();
  return above * (left == 1 ? variate : std::pow(variate, 1 / static_cast<double>(left)));
}

/// Writes `count` independent draws of a position from `begin` to `end`, by its `weight`.
template <class Weight>
EDGEWISE_HOST_DEVICE void draw_by_weight(Random& random, double total_weight, int64_t begin,
                                         int64_t end, const Weight& weight, int64_t count,
                                         int64_t* out) {
  // The variates are made in ascending order, so that one pass over the weights serves all.
  double above = 1;
  double passed = 0;
  int64_t chosen = -1;
  int64_t position = begin;
  for (int64_t i = 0; i < count; ++i) {
    above = next_above(random, above, count - i);
    const double target = (1 - above) * total_weight;
    for (; passed <= target && position < end; ++position) {
      const double value = weight(position);
      passed += value;
      chosen = value > 0 ? position : chosen;
    }
    out[i] = chosen;
  }
}

/// Where the excluded edges of a row stand among the picker's pairs.
EDGEWISE_HOST_DEVICE inline void find_excluded(const Picker& picker, int64_t row, int64_t& begin,
                                               int64_t& end) {
  const int64_t* pairs = picker.excluded;
  begin = 0;
  end = picker.num_excluded;
  if (const ExcludedIndex& index = picker.index; index.runs != nullptr) {
    const ExcludedRun run = index.runs[static_cast<std::uint64_t>(row) & index.row_mask];
    begin = run.begin;
    end = run.end;
  }
  if (begin == end || (pairs[2 * begin] == row && pairs[2 * (end - 1)] == row)) return;
  begin = first_not(begin, end, [=](int64_t i) { return pairs[2 * i] < row; });
  end = first_not(begin, end, [=](int64_t i) { return pairs[2 * i] == row; });
}

/// The edges of one node. A node that cannot be sampled has none, and a fault.
class Row {
 public:
  struct Survey {
    /// How many edges may be picked, or a PickFault.
    int64_t eligible;
    double total_weight;
  };

  enum class Method : std::uint8_t { kDraws, kBest, kAll, kUniform, kSkips, kRedraws, kRace };

  EDGEWISE_HOST_DEVICE Row(const Picker& picker, int64_t node) : picker_(&picker) {
    const Rows& rows = picker.graph.rows;
    if (node < 0 || node >= rows.count) {
      fault_ = kBadSeed;
      return;
    }
    const int64_t first = id_at(rows.offsets, node);
    const int64_t last = id_at(rows.offsets, node + 1);
    if (first < 0 || first > last || last > rows.edges) {
      fault_ = kBadStructure;
      return;
    }
    if (picker.tag_offsets.data != nullptr) {
      tags_ = node * (picker.weights.size + 1);
      if (id_at(picker.tag_offsets, tags_ + picker.weights.size) != last - first) {
        fault_ = kBadTags;
        return;
      }
    }
    begin_ = first;
    end_ = last;
    find_excluded(picker, node, first_excluded_, last_excluded_);
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t begin() const { return begin_; }
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t end() const { return end_; }

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool has_excluded() const {
    return first_excluded_ != last_excluded_;
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool is_excluded(int64_t position) const {
    if (!has_excluded()) return false;
    const int64_t edge = id_at(picker_->graph.edge_ids, position);
    if (const ExcludedIndex& index = picker_->index; index.bits != nullptr) {
      const std::uint64_t place = static_cast<std::uint64_t>(edge) & index.edge_mask;
      if ((index.bits[place / 64] & bit_of(edge)) == 0) return false;
    }
    const int64_t* edges = picker_->excluded + 1;
    if (num_excluded() <= kMostCompared) {
      bool found = false;
      for (int64_t i = first_excluded_; i < last_excluded_; ++i) found |= edges[2 * i] == edge;
      return found;
    }
    const int64_t at =
        first_not(first_excluded_, last_excluded_, [=](int64_t i) { return edges[2 * i] < edge; });
    return at < last_excluded_ && edges[2 * at] == edge;
  }

  /// How many of the row's edges have this tag or a lower one.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t end_of_tag(int64_t tag) const {
    return id_at(picker_->tag_offsets, tags_ + 1 + tag);
  }

  /// 0 for an excluded edge.
  [[nodiscard]] EDGEWISE_HOST_DEVICE double weight(int64_t position) const {
    return is_excluded(position) ? 0 : given_weight(position);
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE Survey survey() const {
    if (fault_ != 0) return {fault_, 0};
    if (picker_->fanout == 0) return {0, 0};
    if (!picker_->weights.given) {
      const int64_t left = end_ - begin_ > num_excluded() ? end_ - begin_ - num_excluded() : 0;
      return {left, static_cast<double>(left)};
    }
    return checked(survey_part(0, 1));
  }

  /// The weights of every `step`-th edge, from the one at the place `first` in the row.
  [[nodiscard]] EDGEWISE_HOST_DEVICE Survey survey_part(int first, int step) const {
    Survey found{0, 0};
    for (int64_t position = begin_ + first; position < end_; position += step) {
      if (is_excluded(position)) continue;
      const double value = given_weight(position);
      if (is_ranked() ? std::isnan(value) : !(value >= 0)) return {kBadWeight, 0};
      found.eligible += is_ranked() || value > 0 ? 1 : 0;
      found.total_weight += value;
    }
    return found;
  }

  /// The survey of all parts, unless their total is too large.
  [[nodiscard]] EDGEWISE_HOST_DEVICE Survey checked(Survey found) const {
    return is_ranked() || found.total_weight <= DBL_MAX ? found : Survey{kBadWeight, 0};
  }

  /// How many edges the picker asks for here, or a PickFault.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t count() const { return count(survey()); }
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t count(Survey found) const {
    if (found.eligible <= 0 || picker_->fanout < 0) return found.eligible;
    return replaces() || picker_->fanout < found.eligible ? picker_->fanout : found.eligible;
  }

  /// How `count` edges are picked.
  [[nodiscard]] EDGEWISE_HOST_DEVICE Method method(int64_t count) const {
    if (replaces()) return Method::kDraws;
    if (is_ranked()) return Method::kBest;
    if (picker_->fanout < 0 || count < picker_->fanout || count >= end_ - begin_) {
      return Method::kAll;
    }
    if (is_uniform()) return Method::kUniform;
    if (!picker_->weights.given && end_ - begin_ <= kMostSkipping) return Method::kSkips;
    return is_cheap_to_redraw(count) ? Method::kRedraws : Method::kRace;
  }

  /// Writes `count` positions, and -1 for those that the row cannot supply.
  EDGEWISE_HOST_DEVICE void pick(Random random, int64_t count, int64_t* out, int64_t* ranks) const {
    if (count == 0) return;
    const Method how = method(count);
    int64_t done = count;
    if (how == Method::kDraws) {
      done = draw(random, survey(), count, out);
    } else if (how == Method::kBest) {
      done = pick_best(count, out, ranks);
    } else if (how == Method::kAll) {
      done = pick_all(count, out);
    } else if (how == Method::kUniform) {
      pick_distinct(random, begin_, end_, count, out);
    } else if (how == Method::kSkips) {
      done = pick_skipping(random, count, out);
    } else if (how == Method::kRace || !redraw(random, count, out)) {
      done = race(random, count, out, ranks);
    }
    while (done < count) out[done++] = -1;
  }

  /// When an edge with this uniform `variate` finishes a race.
  EDGEWISE_HOST_DEVICE static double time_in_race(double variate, double rate) {
    return -std::log(variate) / rate;
  }

  /// Whether an edge is among those whose best are picked. If so, it sets the edge's `rank`.
  EDGEWISE_HOST_DEVICE bool rank_by_weight(int64_t position, int64_t& rank) const {
    const WeightArray& weights = picker_->weights;
    const int64_t index = weight_index(position);
    if (index < 0 || is_excluded(position)) return false;
    // A double cannot tell large integers apart, such as times in nanoseconds.
    rank = weights.type == WeightType::kInt64 ? id_at({weights.data, true}, index)
                                              : rank_of(weight_of(weights, index));
    if (picker_->choice == Choice::kLargest) rank = -1 - rank;
    return true;
  }

  /// Writes `count` independent draws, or none if no edge is eligible. Returns how many.
  EDGEWISE_HOST_DEVICE int64_t draw(Random& random, Survey found, int64_t count,
                                    int64_t* out) const {
    if (found.eligible <= 0) return 0;
    if (is_uniform()) {
      for (int64_t i = 0; i < count; ++i) out[i] = begin_ + random.below(end_ - begin_);
      return count;
    }
    if (is_cheap_to_redraw(0) && redraw(random, count, out)) return count;
    const auto own_weight = [this](int64_t position) { return weight(position); };
    draw_by_weight(random, found.total_weight, begin_, end_, own_weight, count, out);
    return count;
  }

 private:
  // At least every other draw is kept, so that a sound row never needs so many for one pick.
  static constexpr int kMostRedraws = 128;
  // In a row of so few edges, finding the excluded ones costs no more than checking each pick.
  static constexpr int kMostSkipping = 32;
  // So few excluded edges are all compared, without a search.
  static constexpr int kMostCompared = 8;

  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t num_excluded() const {
    return last_excluded_ - first_excluded_;
  }
  [[nodiscard]] EDGEWISE_HOST_DEVICE bool is_uniform() const {
    return !picker_->weights.given && !has_excluded();
  }
  [[nodiscard]] EDGEWISE_HOST_DEVICE bool is_ranked() const {
    return picker_->choice >= Choice::kLargest;
  }
  [[nodiscard]] EDGEWISE_HOST_DEVICE bool replaces() const {
    return picker_->choice == Choice::kWithReplacement && picker_->fanout >= 0;
  }

  /// Where an edge's weight is, or -1 if it has none.
  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t weight_index(int64_t position) const {
    const int64_t within = position - begin_;
    const int64_t index = picker_->tag_offsets.data == nullptr
                              ? id_at(picker_->graph.edge_ids, position)
                              : first_not(0, picker_->weights.size,
                                          [&](int64_t tag) { return end_of_tag(tag) <= within; });
    return index >= 0 && index < picker_->weights.size ? index : -1;
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE double given_weight(int64_t position) const {
    if (!picker_->weights.given) return 1;
    const int64_t index = weight_index(position);
    return index < 0 ? NAN : weight_of(picker_->weights, index);
  }

  EDGEWISE_HOST_DEVICE int64_t pick_all(int64_t count, int64_t* out) const {
    const bool uniform = is_uniform();
    int64_t done = 0;
    for (int64_t position = begin_; position < end_ && done < count; ++position) {
      if (uniform || weight(position) > 0) out[done++] = position;
    }
    return done;
  }

  /// Uniform picks from a list of the edges that are not excluded.
  EDGEWISE_HOST_DEVICE int64_t pick_skipping(Random& random, int64_t count, int64_t* out) const {
    std::uint8_t places[kMostSkipping];  // NOLINT(*-avoid-c-arrays)
    int64_t eligible = 0;
    for (int64_t place = 0; place < end_ - begin_; ++place) {
      places[eligible] = static_cast<std::uint8_t>(place);
      eligible += is_excluded(begin_ + place) ? 0 : 1;
    }
    if (eligible <= count) return pick_all(count, out);
    pick_distinct(random, 0, eligible, count, out);
    for (int64_t i = 0; i < count; ++i) out[i] = begin_ + places[out[i]];
    return count;
  }

  /// Whether `redraw` keeps most of its draws, and compares few, for so many `distinct` picks.
  [[nodiscard]] EDGEWISE_HOST_DEVICE bool is_cheap_to_redraw(int64_t distinct) const {
    const int64_t degree = end_ - begin_;
    return !picker_->weights.given && distinct + num_excluded() <= degree / 2 &&
           distinct <= INT32_MAX && distinct * distinct / kComparisonsPerDraw <= degree;
  }

  /// Uniform picks, each drawn again while it is excluded or a repeat. So a few excluded edges do
  /// not make a hub cost its degree. It fails only on edge ids that were overwritten.
  EDGEWISE_HOST_DEVICE bool redraw(Random& random, int64_t count, int64_t* out) const {
    std::uint64_t taken = 0;  // as in `pick_distinct`
    for (int64_t done = 0, tries = 0; done < count; ++tries) {
      if (tries == kMostRedraws) return false;
      const int64_t position = begin_ + random.below(end_ - begin_);
      bool is_refused = is_excluded(position);
      if ((taken & bit_of(position)) != 0 && !replaces()) {
        for (int64_t i = 0; i < done; ++i) is_refused |= out[i] == position;
      }
      if (is_refused) continue;
      taken |= bit_of(position);
      out[done++] = position;
      tries = -1;
    }
    return true;
  }

  /// Each edge waits an exponential time with its weight as the rate, and the first ones win
  /// (Efraimidis and Spirakis). That is the same as drawing in turn from those that are left.
  /// They are listed in the row's order.
  EDGEWISE_HOST_DEVICE int64_t race(Random& random, int64_t count, int64_t* out,
                                    int64_t* ranks) const {
    Shortlist list(out, ranks, count);
    for (int64_t position = begin_; position < end_; ++position) {
      const double rate = weight(position);
      if (!(rate > 0)) continue;
      const double variate = random.unit();
      // 1 - x is at most -log(x), which spares most of the logarithms.
      if (list.takes(rank_of((1 - variate) / rate))) {
        list.offer(position, rank_of(time_in_race(variate, rate)));
      }
    }
    list.sort_by_position();
    return list.size();
  }

  EDGEWISE_HOST_DEVICE int64_t pick_best(int64_t count, int64_t* out, int64_t* ranks) const {
    Shortlist list(out, ranks, count);
    for (int64_t position = begin_; position < end_; ++position) {
      int64_t rank = 0;
      if (rank_by_weight(position, rank)) list.offer(position, rank);
    }
    list.sort();
    return list.size();
  }

  const Picker* picker_;
  int64_t fault_ = 0;
  int64_t begin_ = 0;
  int64_t end_ = 0;
  int64_t tags_ = 0;
  int64_t first_excluded_ = 0;
  int64_t last_excluded_ = 0;
};

/// How many slots from `begin` on belong to a seed. Offsets that make no sense give none.
EDGEWISE_HOST_DEVICE inline int64_t slots_of(const Rows& slots, int64_t seed, int64_t& begin) {
  begin = id_at(slots.offsets, seed);
  const int64_t end = id_at(slots.offsets, seed + 1);
  return begin >= 0 && begin <= end && end <= slots.edges ? end - begin : 0;
}

/// Writes the far end of the pick in one slot.
EDGEWISE_HOST_DEVICE inline void write_node(const PickProblem& problem, int64_t slot) {
  const Neighbours& graph = problem.picker.graph;
  const int64_t position = problem.positions[slot];
  const bool is_edge = position >= 0 && position < graph.rows.edges;
  set_id(problem.nodes, slot, is_edge ? id_at(graph.nodes, position) : -1);
}

}  // namespace edgewise
