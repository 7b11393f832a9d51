#include "cpu/convert.h"

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "cpu/call.h"
#include "cpu/parallel.h"

namespace edgewise::cpu {
namespace {

// Moving an edge to a random place costs about as much as adding this many elements.
constexpr int64_t kEdgeCost = 16;
constexpr int64_t kLookahead = 16;

template <class Body>
auto with_id_type(const Adjacency& adjacency, const Body& body) {
  return adjacency.second.dtype == DType::kInt64 ? body(int64_t{}) : body(std::int32_t{});
}

template <class Id>
Id* ids(const View& view) {
  return static_cast<Id*>(view.data);
}

template <class Id>
Id* fresh_ids(const View& view) {
  advise_huge_pages(view.data, view.rows() * sizeof(Id));
  return ids<Id>(view);
}

/// A counting sort in which each part of the edges has its own counters, and so its own slots in
/// every row. That keeps it stable without atomics.
template <class Id, class Count>
bool counting_sort(const Context& context, const Adjacency& coo, const Adjacency& out) {
  const bool by_source = out.format == Format::kCsr;
  const Id* keys = ids<Id>(by_source ? coo.first : coo.second);
  const Id* others = ids<Id>(by_source ? coo.second : coo.first);
  const int64_t rows = by_source ? coo.num_src : coo.num_dst;
  const int64_t edges = coo.num_edges();
  // The counters of all parts take no more room than the edges do.
  const int64_t parts =
      task_count(edges * kEdgeCost, std::min<int64_t>(context.threads, 2 * edges / (rows + 1)));

  Call call("compress");
  std::vector<std::vector<Count>> counters(parts);
  std::atomic<bool> unsorted = false;
  parallel_for(context.threads, parts, [&](int64_t part) {
    counters[part].resize(rows);
    Count* counts = counters[part].data();
    const Range range = even_part(edges, part, parts);
    Id previous = range.begin > 0 ? keys[range.begin - 1] : 0;
    bool descends = false;
    for (int64_t edge = range.begin; edge < range.end; ++edge) {
      const Id key = keys[edge];
      if (!in_range(key, rows)) {
        raise(call.fault());
        return;
      }
      ++counts[key];
      descends |= key < previous;
      previous = key;
    }
    if (descends) unsorted = true;
  });
  call.finish();

  Id* offsets = fresh_ids<Id>(out.first);
  Count total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    offsets[row] = static_cast<Id>(total);
    for (auto& counts : counters) total += std::exchange(counts[row], total);
  }
  offsets[rows] = static_cast<Id>(total);
  if (!unsorted) return false;

  Id* nodes = fresh_ids<Id>(out.second);
  Id* edge_ids = fresh_ids<Id>(out.edge_ids.value_or(View{}));
  parallel_for(context.threads, parts, [&](int64_t part) {
    Count* next = counters[part].data();
    const Range range = even_part(edges, part, parts);
    for (int64_t edge = range.begin; edge < range.end; ++edge) {
      if (edge + (2 * kLookahead) < range.end) {
        __builtin_prefetch(next + keys[edge + (2 * kLookahead)]);
        const Count later = next[keys[edge + kLookahead]];
        __builtin_prefetch(nodes + later);
        __builtin_prefetch(edge_ids + later);
      }
      const Count slot = next[keys[edge]]++;
      nodes[slot] = others[edge];
      edge_ids[slot] = static_cast<Id>(edge);
    }
  });
  return true;
}

}  // namespace

bool compress(const Context& context, const Adjacency& coo, const Adjacency& out) {
  return with_id_type(coo, [&]<class Id>(Id) {
    return coo.num_edges() <= UINT32_MAX ? counting_sort<Id, std::uint32_t>(context, coo, out)
                                         : counting_sort<Id, std::uint64_t>(context, coo, out);
  });
}

void expand(const Context& context, const Adjacency& compressed, const Adjacency& coo) {
  Call call("expand");
  with_id_type(coo, [&]<class Id>(Id) {
    const bool by_source = compressed.format == Format::kCsr;
    const bool wide = sizeof(Id) == 8;
    const Rows rows{{compressed.first.data, wide}, compressed.first.rows() - 1, coo.num_edges()};
    const Ids edge_ids{compressed.edge_ids ? compressed.edge_ids->data : nullptr, wide};
    const Id* nodes = ids<Id>(compressed.second);
    Id* near = fresh_ids<Id>(by_source ? coo.first : coo.second);
    Id* far = fresh_ids<Id>(by_source ? coo.second : coo.first);
    for_row_ranges(context, rows, 1, [&](Range range) {
      for (int64_t row = range.begin; row < range.end; ++row) {
        const Range edges = positions(rows, row, call.fault());
        for (int64_t position = edges.begin; position < edges.end; ++position) {
          const int64_t edge = checked(read(edge_ids, position), rows.edges, call.fault());
          near[edge] = static_cast<Id>(row);
          far[edge] = nodes[position];
        }
      }
    });
  });
  call.finish();
}

void concatenate(const Context& context, std::span<const Adjacency> parts, const Adjacency& coo) {
  const int64_t tasks = task_count(coo.num_edges(), 2);
  with_id_type(coo, [&]<class Id>(Id) {
    const auto copy = [&](View Adjacency::* side, int64_t Adjacency::* count) {
      Id* out = fresh_ids<Id>(coo.*side);
      std::uint64_t shift = 0;
      for (const Adjacency& part : parts) {
        const Id* in = ids<Id>(part.*side);
        out = std::transform(in, in + part.num_edges(), out,
                             [=](Id id) { return static_cast<Id>(id + shift); });
        shift += part.*count;
      }
    };
    parallel_for(tasks > 1 ? context.threads : 1, 2, [&](int64_t end) {
      end == 0 ? copy(&Adjacency::first, &Adjacency::num_src)
               : copy(&Adjacency::second, &Adjacency::num_dst);
    });
  });
}

}  // namespace edgewise::cpu
