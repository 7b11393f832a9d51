#include "cpu/sampling/uniform.h"

#include <algorithm>
#include <array>

#include "cpu/runtime/isa.h"
#include "cpu/runtime/prefetch.h"
#include "ops/picking.h"

namespace edgewise::cpu {
namespace {

constexpr int64_t kMostFanout = 64;
constexpr int64_t kLookahead = 64;
constexpr int64_t kIdsAhead = 8;

/// Far ends are fetched for so many picks, and read once as many more have been made. A fetch waits
/// for its page's address, and those waits overlap only in a loop that does nothing else. The
/// long tile was measured on a Zen 5, and the short one on a Zen 3, where the long one is slower.
int64_t picks_in_tile() { return current_isa() == Isa::kAvx512 ? 256 : 32; }

/// Rows whose ids are `Stored`, for seeds of the type `Id`.
template <class Id, class Stored>
class PlainRows {
 public:
  /// The rows of the seeds in `range`, which are asked for in order.
  PlainRows(const Picker& picker, Ids seeds, Range range)
      : picker_(picker), seeds_(static_cast<const Id*>(seeds.data)), range_(range) {
    fetch_offsets(range.begin);
  }

  /// The positions of the edges of a seed. False if the row is at fault.
  bool find(int64_t seed, Range& edges) const {
    if ((seed - range_.begin) % kLookahead == 0) fetch_offsets(seed + kLookahead);
    return read_row(seed, edges);
  }

  /// How many of a seed's edges are excluded.
  [[nodiscard]] int64_t excluded(int64_t seed) const {
    Range pairs{};
    find_excluded(picker_, seeds_[seed], pairs.begin, pairs.end);
    return pairs.end - pairs.begin;
  }

  /// Picks from a row with excluded edges are checked by their ids. This fetches those.
  [[gnu::always_inline]] void fetch_edge_ids(int64_t seed) const {
    Range edges{};
    if (excluded(seed) == 0 || !read_row(seed, edges) || edges.begin == edges.end) return;
    const int64_t degree = edges.end - edges.begin;
    constexpr int64_t kPerLine = 64 / sizeof(Stored);
    const bool is_short = degree < kPerLine * (picker_.fanout - 1);
    Random random(picker_.key, seed);  // whose first draws are nearly always the picks
    for (int64_t i = 0; i < std::min(picker_.fanout, (degree / kPerLine) + 2); ++i) {
      const int64_t place = is_short ? std::min(i * kPerLine, degree - 1) : random.below(degree);
      prefetch(picker_.graph.edge_ids.data, edges.begin + place, sizeof(Stored));
    }
  }

 private:
  [[nodiscard]] const Stored* offsets() const {
    return static_cast<const Stored*>(picker_.graph.rows.offsets.data);
  }

  [[gnu::always_inline]] void fetch_offsets(int64_t first) const {
    for (int64_t seed = first; seed < std::min(first + kLookahead, range_.end); ++seed) {
      prefetch(seeds_, seed + (2 * kLookahead), sizeof(Id));
      prefetch(offsets(), seeds_[seed], sizeof(Stored));
      prefetch(offsets() + 1, seeds_[seed], sizeof(Stored));
    }
  }

  bool read_row(int64_t seed, Range& edges) const {
    const Rows& rows = picker_.graph.rows;
    const int64_t node = seeds_[seed];
    if (!in_range(node, rows.count)) return false;
    edges = {offsets()[node], offsets()[node + 1]};
    return edges.begin >= 0 && edges.begin <= edges.end && edges.end <= rows.edges;
  }

  Picker picker_;  // a copy, so that the compiler knows that no store changes it
  const Id* seeds_;
  Range range_;
};

template <class Id, class Stored>
void count_as(const CountProblem& problem, Range seeds) {
  const PlainRows<Id, Stored> rows(problem.picker, problem.seeds, seeds);
  const int64_t fanout = problem.picker.fanout;
  int64_t* const counts = problem.counts;
  for (int64_t seed = seeds.begin; seed < seeds.end; ++seed) {
    Range edges{};
    if (!rows.find(seed, edges)) [[unlikely]] {
      counts[seed] = Row(problem.picker, id_at(problem.seeds, seed)).count();
    } else {
      counts[seed] = std::clamp<int64_t>(edges.end - edges.begin - rows.excluded(seed), 0, fanout);
    }
  }
}

template <class Id, class Stored>
void pick_as(const PickProblem& problem, Range seeds) {
  const PlainRows<Id, Stored> rows(problem.picker, problem.seeds, seeds);
  const auto* const slots = static_cast<const int64_t*>(problem.slots.offsets.data);
  const auto* const far_ends = static_cast<const Stored*>(problem.picker.graph.nodes.data);
  const int64_t num_edges = problem.picker.graph.rows.edges;
  const int64_t fanout = problem.picker.fanout;
  const std::uint64_t key = problem.picker.key;
  int64_t* const positions = problem.positions;
  auto* const nodes = static_cast<Id*>(problem.nodes.data);

  const bool checks_ids =
      problem.picker.num_excluded > 0 && problem.picker.graph.edge_ids.data != nullptr;

  const int64_t tile = picks_in_tile();
  const int64_t end = slots[seeds.end];
  int64_t fetched = slots[seeds.begin];
  int64_t read = fetched;
  const auto read_up_to = [&](int64_t slot) {
    for (; read < slot; ++read) {
      nodes[read] = in_range(positions[read], num_edges) ? far_ends[positions[read]] : -1;
    }
  };
  for (int64_t seed = seeds.begin; seed < seeds.end; ++seed) {
    if (checks_ids && seed + kIdsAhead < seeds.end) rows.fetch_edge_ids(seed + kIdsAhead);
    const int64_t slot = slots[seed];
    const int64_t count = slots[seed + 1] - slot;
    Range edges{};
    if (!rows.find(seed, edges) || rows.excluded(seed) > 0 || slot + fanout > end ||
        count != std::min(fanout, edges.end - edges.begin)) [[unlikely]] {
      std::array<int64_t, kMostFanout> ranks;  // NOLINT(*-member-init)
      Row(problem.picker, id_at(problem.seeds, seed))
          .pick(Random(key, seed), count, positions + slot, ranks.data());
    } else if (edges.end - edges.begin <= fanout) {
      // A loop of one length for all rows is predicted. Later seeds overwrite the excess.
      for (int64_t i = 0; i < fanout; ++i) positions[slot + i] = edges.begin + i;
    } else {
      Random random(key, seed);
      pick_distinct(random, edges.begin, edges.end, fanout, positions + slot);
    }
    if (slot - fetched >= tile) {
      const int64_t arrived = fetched;
      for (; fetched < slot; ++fetched) prefetch(far_ends, positions[fetched], sizeof(Stored));
      read_up_to(arrived);
    }
  }
  for (; fetched < end; ++fetched) prefetch(far_ends, positions[fetched], sizeof(Stored));
  read_up_to(end);
}

/// Calls `body` with a value of the seeds' type and one of the rows', which is no wider.
template <class Body>
void with_id_types(const Picker& picker, Ids seeds, const Body& body) {
  if (picker.graph.nodes.wide) return body(int64_t{}, int64_t{});
  return seeds.wide ? body(int64_t{}, std::int32_t{}) : body(std::int32_t{}, std::int32_t{});
}

}  // namespace

bool is_small_uniform(const Picker& picker, Ids seeds) {
  return picker.choice == Choice::kDistinct && !picker.weights.given && picker.fanout > 0 &&
         picker.fanout <= kMostFanout && (seeds.wide || !picker.graph.nodes.wide);
}

void count_uniformly(const CountProblem& problem, Range seeds) {
  with_id_types(problem.picker, problem.seeds,
                [&]<class Id, class Stored>(Id, Stored) { count_as<Id, Stored>(problem, seeds); });
}

void pick_uniformly(const PickProblem& problem, Range seeds) {
  with_id_types(problem.picker, problem.seeds,
                [&]<class Id, class Stored>(Id, Stored) { pick_as<Id, Stored>(problem, seeds); });
}

}  // namespace edgewise::cpu
