// From COO to CSR or CSC, by counting sorts that keep the edges of a row in id order.
#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "cpu/runtime/call.h"
#include "cpu/runtime/id_views.h"
#include "cpu/runtime/parallel.h"
#include "cpu/structure/convert.h"

namespace edgewise::cpu {
namespace {

// Moving an edge to a random place costs about as much as adding this many elements.
constexpr int64_t kEdgeCost = 16;
constexpr int64_t kLookahead = 16;

// Past these sizes, one pass would miss the cache on every edge. The edges then go to buckets of
// neighbouring rows first, which are few enough to fill at once and small enough to sort in cache.
constexpr int64_t kMostDirectEdges = 1 << 20;
constexpr int64_t kMostDirectRows = 1 << 10;
constexpr int64_t kBucketEdges = 1 << 14;
constexpr int64_t kMostBuckets = 1 << 10;
using RowInBucket = std::uint16_t;

int64_t group_of(int64_t row, unsigned shift) {
  return static_cast<int64_t>(static_cast<std::uint64_t>(row) >> shift);
}

/// Counts the edges of each group of 2^shift rows. Each part of the edges has its own counters, and
/// so its own slots in every group. That keeps the sort stable without atomics.
template <class Id, class Count>
struct Groups {
  const Context& context;
  const Id* keys;
  int64_t edges;
  unsigned shift;
  int64_t count;
  std::vector<std::vector<Count>> next;  // for each part and group, the slot of its next edge
  std::atomic<bool> unsorted;

  Groups(const Context& context, const Id* keys, int64_t edges, int64_t rows, unsigned shift)
      : context(context),
        keys(keys),
        edges(edges),
        shift(shift),
        count(rows == 0 ? 0 : group_of(rows - 1, shift) + 1),
        // The counters of all parts take no more room than the edges do.
        next(task_count(edges * kEdgeCost,
                        std::min<int64_t>(context.threads, 2 * edges / (count + 1)))) {
    Call call("compress");
    parallel_for(context.threads, std::ssize(next), [&, keys, rows, shift](int64_t part) {
      next[part].resize(count);
      Count* counts = next[part].data();
      const Range range = even_part(edges, part, std::ssize(next));
      Id previous = range.begin > 0 ? keys[range.begin - 1] : 0;
      bool descends = false;
      for (int64_t edge = range.begin; edge < range.end; ++edge) {
        const Id key = keys[edge];
        if (!in_range(key, rows)) {
          raise(call.fault());
          return;
        }
        ++counts[group_of(key, shift)];
        descends |= key < previous;
        previous = key;
      }
      if (descends) unsorted = true;
    });
    call.finish();
  }

  /// Turns the counts into slots, and writes where each group starts and where the last ends.
  template <class Out>
  void place(Out* starts) {
    Count total = 0;
    for (int64_t group = 0; group < count; ++group) {
      starts[group] = static_cast<Out>(total);
      for (auto& counts : next) total += std::exchange(counts[group], total);
    }
    starts[count] = static_cast<Out>(total);
  }

  /// Calls move(edge, slot) for every edge, and fetch(slot) a little earlier.
  template <class Fetch, class Move>
  void distribute(const Fetch& fetch, const Move& move) {
    parallel_for(context.threads, std::ssize(next),
                 [=, this, keys = keys, shift = shift](int64_t part) {
                   Count* slots = next[part].data();
                   const Range range = even_part(edges, part, std::ssize(next));
                   for (int64_t edge = range.begin; edge < range.end; ++edge) {
                     if (edge + (2 * kLookahead) < range.end) {
                       __builtin_prefetch(slots + group_of(keys[edge + (2 * kLookahead)], shift));
                       fetch(slots[group_of(keys[edge + kLookahead], shift)]);
                     }
                     move(edge, slots[group_of(keys[edge], shift)]++);
                   }
                 });
  }
};

/// From ids of the type Id to those of the type Out. `edge_ids` is null if they are not wanted.
template <class Id, class Out, class Count>
struct Sort {
  const Context& context;
  const Id* keys;
  const Id* others;
  int64_t rows;
  int64_t edges;
  Out* offsets;
  Out* nodes;
  Out* edge_ids;

  [[nodiscard]] bool directly() const {
    Groups<Id, Count> groups(context, keys, edges, rows, 0);
    groups.place(offsets);
    if (!groups.unsorted) return false;
    groups.distribute(fetcher(), mover());
    return true;
  }

  [[nodiscard]] bool by_buckets() const {
    const int64_t wanted = std::min(edges / kBucketEdges, kMostBuckets);
    const auto shift = std::min<unsigned>(std::bit_width<std::uint64_t>(rows / wanted), 16);
    Groups<Id, Count> buckets(context, keys, edges, rows, shift);
    if (!buckets.unsorted) return directly();
    std::vector<Id> starts(buckets.count + 1);
    buckets.place(starts.data());

    const auto memory = std::make_unique_for_overwrite<RowInBucket[]>(edges);
    advise_huge_pages(memory.get(), edges * sizeof(RowInBucket));
    const unsigned span = 1U << shift;
    buckets.distribute(
        [fetch = fetcher(), low = memory.get()](Count slot) {
          fetch(slot);
          __builtin_prefetch(low + slot);
        },
        [move = mover(), low = memory.get(), keys = keys, span](int64_t edge, Count slot) {
          move(edge, slot);
          low[slot] = static_cast<RowInBucket>(static_cast<unsigned>(keys[edge]) & (span - 1));
        });

    const Rows parts{{starts.data(), sizeof(Id) == 8}, buckets.count, edges};
    for_row_ranges(context, parts, kEdgeCost, [&](Range range) {
      Spare spare;
      for (int64_t bucket = range.begin; bucket < range.end; ++bucket) {
        const int64_t first = bucket * span;
        sort_bucket({first, std::min(rows, first + span)}, {starts[bucket], starts[bucket + 1]},
                    memory.get(), spare);
      }
    });
    offsets[rows] = static_cast<Out>(edges);
    return true;
  }

 private:
  struct Spare {
    std::vector<Count> slots;
    std::vector<Out> nodes;
    std::vector<Out> edge_ids;
  };

  /// An id that does not fit was overwritten after its check. It must stay out of range.
  static Out narrowed(Id id) { return std::in_range<Out>(id) ? static_cast<Out>(id) : -1; }

  [[nodiscard]] auto fetcher() const {
    return [nodes = nodes, edge_ids = edge_ids](Count slot) {
      __builtin_prefetch(nodes + slot);
      if (edge_ids != nullptr) __builtin_prefetch(edge_ids + slot);
    };
  }

  [[nodiscard]] auto mover() const {
    return [nodes = nodes, edge_ids = edge_ids, others = others](int64_t edge, Count slot) {
      nodes[slot] = narrowed(others[edge]);
      if (edge_ids != nullptr) edge_ids[slot] = static_cast<Out>(edge);
    };
  }

  void sort_bucket(Range own, Range held, const RowInBucket* low, Spare& spare) const {
    spare.slots.assign(own.end - own.begin, 0);
    Count* slots = spare.slots.data();
    for (int64_t at = held.begin; at < held.end; ++at) ++slots[low[at]];
    auto total = static_cast<Count>(held.begin);
    for (int64_t row = own.begin; row < own.end; ++row) {
      offsets[row] = static_cast<Out>(total);
      total += std::exchange(slots[row - own.begin], total);
    }
    spare.nodes.assign(nodes + held.begin, nodes + held.end);
    if (edge_ids != nullptr) spare.edge_ids.assign(edge_ids + held.begin, edge_ids + held.end);
    for (int64_t at = held.begin; at < held.end; ++at) {
      const Count slot = slots[low[at]]++;
      nodes[slot] = spare.nodes[at - held.begin];
      if (edge_ids != nullptr) edge_ids[slot] = spare.edge_ids[at - held.begin];
    }
  }
};

template <class Id, class Out, class Count>
bool sort_edges(const Context& context, const Adjacency& coo, const Adjacency& out) {
  const bool by_source = out.format == Format::kCsr;
  const Sort<Id, Out, Count> sort{context,
                                  ids<Id>(by_source ? coo.first : coo.second),
                                  ids<Id>(by_source ? coo.second : coo.first),
                                  by_source ? coo.num_src : coo.num_dst,
                                  coo.num_edges(),
                                  fresh_ids<Out>(out.first),
                                  fresh_ids<Out>(out.second),
                                  fresh_ids<Out>(out.edge_ids.value_or(View{}))};
  const bool is_small = sort.edges <= kMostDirectEdges || sort.rows <= kMostDirectRows;
  return is_small ? sort.directly() : sort.by_buckets();
}

}  // namespace

bool compress(const Context& context, const Adjacency& coo, const Adjacency& out) {
  if (coo.second.dtype == DType::kInt32) {
    return sort_edges<std::int32_t, std::int32_t, std::uint32_t>(context, coo, out);
  }
  if (out.second.dtype == DType::kInt32) {
    return sort_edges<int64_t, std::int32_t, std::uint32_t>(context, coo, out);
  }
  return coo.num_edges() <= UINT32_MAX
             ? sort_edges<int64_t, int64_t, std::uint32_t>(context, coo, out)
             : sort_edges<int64_t, int64_t, std::uint64_t>(context, coo, out);
}

}  // namespace edgewise::cpu
