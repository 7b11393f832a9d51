#include "edgewise/find_edges.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "cpu/runtime/call.h"
#include "cpu/runtime/id_views.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/prefetch.h"
#include "ops/check.h"

namespace edgewise {
namespace {

using cpu::Range;
using std::uint64_t;

constexpr int64_t kRowsAhead = 8;

/// Finds the first place of a pair of ids in two lists. Without `near`, all its ids are 0.
template <class Id>
class PairTable {
 public:
  PairTable(const Id* near, const Id* far, int64_t count)
      : near_(near),
        far_(far),
        slots_(std::bit_ceil<uint64_t>(2 * (count + 1)), -1),
        filter_(std::max(slots_.size() * kBitsPerSlot, kLeastBits) / 64),
        last_bit_((filter_.size() * 64) - 1),
        shift_(std::countl_zero<uint64_t>(slots_.size()) + 1) {}

  /// Enters the pair at `place`, unless an equal one is there. Returns the place that stands.
  int64_t add(int64_t place) {
    const uint64_t bit = bit_of(near_at(place), far_[place]);
    filter_[bit / 64] |= uint64_t{1} << (bit % 64);
    int64_t& slot = slots_[slot_of(near_at(place), far_[place])];
    if (slot < 0) slot = place;
    return slot;
  }

  [[gnu::always_inline]] void prefetch(int64_t place) const {
    cpu::prefetch_line(&slots_[first_slot(near_at(place), far_[place])]);
  }

  /// Calls found(edge, place) for each of `edges` whose pair (near_of(edge), far[edge]) is here.
  template <class NearOf, class Found>
  void search(Range edges, const NearOf& near_of, const Id* far, const Found& found) const {
    // Most pairs are absent, and the filter says so from the cache.
    const uint64_t* filter = filter_.data();
    const auto passes = [&](int64_t edge) {
      const uint64_t bit = bit_of(near_of(edge), far[edge]);
      return ((filter[bit / 64] >> (bit % 64)) & 1U) != 0;
    };
    for (int64_t edge = edges.begin; edge < edges.end; ++edge) {
      while (edge < edges.end && !passes(edge)) ++edge;
      if (edge == edges.end) return;
      const int64_t place = slots_[slot_of(near_of(edge), far[edge])];
      if (place >= 0) found(edge, place);
    }
  }

 private:
  static constexpr std::size_t kBitsPerSlot = 16;
  static constexpr std::size_t kLeastBits = 1 << 15;
  static constexpr uint64_t kOdd = 0xD1342543DE82EF95U;
  static constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15U;

  [[nodiscard]] int64_t near_at(int64_t place) const { return near_ == nullptr ? 0 : near_[place]; }

  [[nodiscard]] uint64_t bit_of(uint64_t near, uint64_t far) const {
    return ((near * kOdd) + far) & last_bit_;
  }

  [[nodiscard]] uint64_t first_slot(uint64_t near, uint64_t far) const {
    const uint64_t sum = (near * kOdd) + (far * kGoldenRatio);
    // Without the fold, ids at some regular strides would crowd into a few slots.
    return ((sum ^ (sum >> 32U)) * kOdd) >> shift_;
  }

  /// The slot that holds a pair, or the empty one where it belongs.
  [[nodiscard]] uint64_t slot_of(int64_t near, int64_t far) const {
    uint64_t slot = first_slot(near, far);
    while (slots_[slot] >= 0 && (far_[slots_[slot]] != far || near_at(slots_[slot]) != near)) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slot;
  }

  const Id* near_;
  const Id* far_;
  std::vector<int64_t> slots_;
  std::vector<uint64_t> filter_;
  uint64_t last_bit_;
  unsigned shift_;
};

/// The checked arguments of a call that reads the rows `near` of an adjacency.
template <class Id>
struct Question {
  cpu::Call call;
  Neighbours graph;
  const Id* far_ends;
  const Id* near;
  const Id* far;
  int64_t count;

  Question(const Checker& check, const Adjacency& adjacency, const View& rows, const View& ends)
      : call(check.op),
        graph(check.structure(adjacency)),
        far_ends(cpu::ids<Id>(adjacency.second)),
        near(checked_ids(check, adjacency, rows)),
        far(checked_ids(check, adjacency, ends)),
        count(rows.rows()) {
    check.require_cpu();
    check.require(adjacency.format == Format::kCoo || graph.rows.count > 0 || count == 0,
                  "there are no rows to search.");
  }

  static Id* checked_ids(const Checker& check, const Adjacency& adjacency, const View& view) {
    return static_cast<Id*>(check.matrix("the ids", view, adjacency.second.dtype, view.rows(), 1));
  }

  /// The edges of the row at this place in `near`, or of the last.
  Range row(int64_t place) {
    cpu::prefetch(graph.rows.offsets, near[std::min(place + (2 * kRowsAhead), count - 1)]);
    const int64_t node = near[std::min(place, count - 1)];
    return cpu::positions(graph.rows, cpu::checked(node, graph.rows.count, call.fault()),
                          call.fault());
  }

  /// The same, for a loop that reads the edges of each row in turn.
  Range next_row(int64_t place) {
    const Range later = row(place + kRowsAhead);
    cpu::prefetch(graph.nodes, later.begin);
    cpu::prefetch(graph.nodes, later.end - 1);
    return row(place);
  }

  /// How many edges all those rows hold.
  int64_t edges_in_rows() {
    int64_t total = 0;
    for (int64_t place = 0; place < count; ++place) {
      const Range edges = row(place);
      total += edges.end - edges.begin;
    }
    return total;
  }
};

/// Finds the edges of pairs: in the row of each or, where that would read more, in one pass over
/// all edges with a table of the pairs.
template <class Id>
class PairSearch {
 public:
  PairSearch(const Checker& check, const Adjacency& adjacency, const View& src, const View& dst)
      : question_(check, adjacency, adjacency.format == Format::kCsc ? dst : src,
                  adjacency.format == Format::kCsc ? src : dst),
        sources_(adjacency.format == Format::kCoo ? cpu::ids<Id>(adjacency.first) : nullptr),
        is_coo_(adjacency.format == Format::kCoo) {
    check.require(src.rows() == dst.rows(), "the sources and destinations differ in number.");
  }

  /// Calls found(place, edge id), from any thread, which says whether the rest of that row is
  /// wanted. Returns how many edges were to be read.
  template <class Found>
  int64_t run(const Context& context, const Found& found) {
    // How many edges of a row can be compared in the time that the table takes for an edge, and
    // for a pair.
    constexpr int64_t kEdgeCost = 12;
    constexpr int64_t kPairCost = 256;
    const int64_t edges = question_.graph.rows.edges;
    if (question_.count == 0) return 0;
    const int64_t in_rows = is_coo_ ? INT64_MAX : question_.edges_in_rows();
    const bool by_rows = in_rows <= (kEdgeCost * edges) + (kPairCost * question_.count);
    by_rows ? search_rows(context, in_rows, found) : search_all(context, found);
    question_.call.finish();
    return by_rows ? in_rows : edges;
  }

  /// The place under which `run` reported the pair at `place`. Equal pairs may share one.
  [[nodiscard]] int64_t reported_at(int64_t place) const {
    return firsts_.empty() ? place : firsts_[place];
  }

  /// During `run`, whether several threads may find edges of one pair.
  [[nodiscard]] bool threads_share_pairs() const { return !firsts_.empty(); }

 private:
  template <class Found>
  void search_rows(const Context& context, int64_t in_rows, const Found& found) {
    const int64_t cost = cpu::kRandomRead + (in_rows / question_.count);
    cpu::for_ranges(context, question_.count, cost, [&](Range places) {
      const Id* ends = question_.far_ends;
      for (int64_t place = places.begin; place < places.end; ++place) {
        const Range edges = question_.next_row(place);
        const Id* stop = ends + edges.end;
        const Id wanted = question_.far[place];
        cpu::prefetch(question_.graph.edge_ids, question_.row(place + kRowsAhead).begin);
        for (const Id* at = ends + edges.begin; (at = std::find(at, stop, wanted)) != stop; ++at) {
          if (!found(place, id_at(question_.graph.edge_ids, at - ends))) break;
        }
      }
    });
  }

  template <class Found>
  void search_all(const Context& context, const Found& found) {
    PairTable<Id> table(question_.near, question_.far, question_.count);
    firsts_.resize(question_.count);
    for (int64_t place = 0; place < question_.count; ++place) {
      table.prefetch(std::min(place + (2 * kRowsAhead), question_.count - 1));
      firsts_[place] = table.add(place);
    }
    const Neighbours graph = question_.graph;
    const auto search = [&](Range edges, const auto& near_of) {
      table.search(edges, near_of, question_.far_ends,
                   [&](int64_t at, int64_t place) { found(place, id_at(graph.edge_ids, at)); });
    };
    cpu::for_row_ranges(context, graph.rows, 1, [&](Range range) {
      if (is_coo_) {
        search(range, [sources = sources_](int64_t at) { return sources[at]; });
        return;
      }
      for (int64_t row = range.begin; row < range.end; ++row) {
        search(cpu::positions(graph.rows, row, question_.call.fault()),
               [row](int64_t) { return row; });
      }
    });
  }

  Question<Id> question_;
  const Id* sources_;
  bool is_coo_;
  std::vector<int64_t> firsts_;
};

/// Lowers `*lowest` to `id`, from any thread. -1 stands for no id yet.
template <class Id>
void keep_lowest(Id* lowest, Id id) {  // NOLINT(readability-non-const-parameter)
  Id seen = __atomic_load_n(lowest, __ATOMIC_RELAXED);
  while (
      (seen < 0 || id < seen) &&
      !__atomic_compare_exchange_n(lowest, &seen, id, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

Context on_one_thread(Context context) {
  context.threads = 1;
  return context;
}

}  // namespace

int64_t find_first_edges(const Context& context, const Adjacency& adjacency, const View& src,
                         const View& dst, bool ids_ascend, const View& out) {
  const Checker check{"find_first_edges", context};
  return cpu::with_id_type(adjacency, [&]<class Id>(Id) {
    PairSearch<Id> search(check, adjacency, src, dst);
    const int64_t count = src.rows();
    auto* ids = static_cast<Id*>(check.matrix("the output", out, src.dtype, count, 1));
    std::fill_n(ids, count, -1);
    const int64_t read = search.run(context, [&](int64_t place, int64_t id) {
      if (search.threads_share_pairs()) {
        keep_lowest(ids + place, static_cast<Id>(id));
      } else if (ids[place] < 0 || id < ids[place]) {
        ids[place] = static_cast<Id>(id);
      }
      return !ids_ascend;
    });
    for (int64_t place = 0; place < count; ++place) ids[place] = ids[search.reported_at(place)];
    return read;
  });
}

FoundEdges find_all_edges(const Context& context, const Adjacency& adjacency, const View& src,
                          const View& dst) {
  const Checker check{"find_all_edges", context};
  return cpu::with_id_type(adjacency, [&]<class Id>(Id) {
    PairSearch<Id> search(check, adjacency, src, dst);
    std::vector<std::pair<int64_t, int64_t>> matches;
    std::vector<int64_t> starts(src.rows() + 1);
    FoundEdges found;
    found.edges_read = search.run(on_one_thread(context), [&](int64_t place, int64_t id) {
      matches.emplace_back(place, id);
      ++starts[place + 1];
      return true;
    });
    if (!std::ranges::is_sorted(matches)) std::ranges::sort(matches);
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (int64_t place = 0; place < src.rows(); ++place) {
      const int64_t first = search.reported_at(place);
      for (int64_t match = starts[first]; match < starts[first + 1]; ++match) {
        found.pairs.push_back(place);
        found.ids.push_back(matches[match].second);
      }
    }
    return found;
  });
}

InducedEdges find_induced_edges(const Context& context, const Adjacency& compressed,
                                const View& rows, const View& ends) {
  const Checker check{"find_induced_edges", context};
  check.require(compressed.format != Format::kCoo, "the edges must be in CSR or CSC.");
  return cpu::with_id_type(compressed, [&]<class Id>(Id) {
    Question<Id> question(check, compressed, rows, ends);
    PairTable<Id> table(nullptr, question.far, ends.rows());
    for (int64_t place = 0; place < ends.rows(); ++place) table.add(place);

    const int64_t work = question.edges_in_rows() + (question.count * cpu::kRandomRead);
    std::vector<InducedEdges> parts(cpu::task_count(4 * work, std::max(context.threads, 1)));
    cpu::parallel_for(context.threads, std::ssize(parts), [&](int64_t index) {
      InducedEdges part;
      const Range places = cpu::even_part(question.count, index, std::ssize(parts));
      for (int64_t place = places.begin; place < places.end; ++place) {
        const auto keep = [&](int64_t at, int64_t end) {
          part.rows.push_back(place);
          part.ends.push_back(end);
          part.ids.push_back(at);
        };
        table.search(question.next_row(place), [](int64_t) { return 0; }, question.far_ends, keep);
      }
      // In a loop of their own, these reads from all over the graph overlap.
      for (int64_t& id : part.ids) id = id_at(question.graph.edge_ids, id);
      parts[index] = std::move(part);
    });
    question.call.finish();

    InducedEdges all = std::move(parts[0]);
    for (const auto list : {&InducedEdges::rows, &InducedEdges::ends, &InducedEdges::ids}) {
      for (auto part = parts.begin() + 1; part != parts.end(); ++part) {
        (all.*list).insert((all.*list).end(), ((*part).*list).begin(), ((*part).*list).end());
      }
    }
    return all;
  });
}

}  // namespace edgewise
