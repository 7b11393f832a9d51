#include "edgewise/edge_lists.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "cpu/sampling.h"
#include "ops/check.h"

namespace edgewise {
namespace {

struct Edge {
  int64_t dst;
  int64_t id;

  bool operator<(const Edge& other) const {
    return dst != other.dst ? dst < other.dst : id < other.id;
  }
};

/// The edges after a counting sort. Those of source r lie between offsets r and r + 1, by id.
struct BySource {
  Ids dst;
  Ids src;
  std::vector<int64_t> offsets;
  std::unique_ptr<Edge[]> edges;

  [[gnu::noinline]] BySource(const Checker& check, const Adjacency& coo)
      : dst(check.structure(coo, {Format::kCoo}).nodes),
        src{coo.first.data, dst.wide},
        offsets(static_cast<std::size_t>(coo.num_src) + 2),
        edges(std::make_unique_for_overwrite<Edge[]>(coo.num_edges())) {
    check.require(!check.context.device.is_cuda(), "this op runs on the CPU alone.");
    const int64_t count = coo.num_edges();
    for (int64_t id = 0; id < count; ++id) {
      check.require(
          cpu::in_range(load(src, id), coo.num_src) && cpu::in_range(load(dst, id), coo.num_dst),
          "a node id is out of range.");
      ++offsets[load(src, id) + 2];
    }
    for (int64_t row = 0; row < coo.num_src; ++row) offsets[row + 2] += offsets[row + 1];
    for (int64_t id = 0; id < count; ++id)
      edges[offsets[load(src, id) + 1]++] = {load(dst, id), id};
  }
};

}  // namespace

int64_t coalesce(const Context& context, const Adjacency& coo, const View& src, const View& dst,
                 const View& starts, const View& order) {
  const Checker check{"coalesce", context};
  const BySource grouped(check, coo);
  const std::vector<int64_t>& offsets = grouped.offsets;
  Edge* edges = grouped.edges.get();
  const int64_t count = coo.num_edges();
  check.require(grouped.src.wide || count <= INT32_MAX, "the edges do not fit in int32.");
  const auto output = [&](const View& view, int64_t rows) {
    return IdsOut{check.matrix("an output", view, coo.first.dtype, rows, 1), grouped.src.wide};
  };
  const IdsOut out_src = output(src, count);
  const IdsOut out_dst = output(dst, count);
  const IdsOut out_starts = output(starts, count + 1);
  const IdsOut out_order = output(order, count);

  const Rows rows{{offsets.data(), true}, coo.num_src, count};
  cpu::for_row_ranges(context, rows, cpu::kRandomRead, [&](cpu::Range part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      std::sort(edges + offsets[row], edges + offsets[row + 1]);
    }
  });

  int64_t pairs = 0;
  for (int64_t row = 0; row < coo.num_src; ++row) {
    for (int64_t at = offsets[row]; at < offsets[row + 1]; ++at) {
      store(out_order, at, edges[at].id);
      if (at > offsets[row] && edges[at].dst == edges[at - 1].dst) continue;
      store(out_src, pairs, row);
      store(out_dst, pairs, edges[at].dst);
      store(out_starts, pairs++, at);
    }
  }
  store(out_starts, pairs, count);
  return pairs;
}

std::vector<int64_t> consecutive_edges(const Context& context, const Adjacency& coo,
                                       bool backtracking) {
  const Checker check{"line_graph", context};
  check.require(coo.num_src == coo.num_dst, "there must be as many sources as destinations.");
  const BySource grouped(check, coo);
  const auto following = [&](int64_t id) {
    const int64_t node = load(grouped.dst, id);
    return cpu::Range{grouped.offsets[node], grouped.offsets[node + 1]};
  };
  int64_t most = 0;
  for (int64_t id = 0; id < coo.num_edges(); ++id) most += following(id).end - following(id).begin;
  check.require(grouped.src.wide || most <= INT32_MAX, "the number of edges overflows int32.");
  std::vector<int64_t> pairs(2 * most);
  int64_t count = 0;
  for (int64_t id = 0; id < coo.num_edges(); ++id) {
    const int64_t banned = backtracking ? -1 : load(grouped.src, id);
    const cpu::Range range = following(id);
    for (int64_t at = range.begin; at < range.end; ++at) {
      const Edge next = grouped.edges[at];
      if (next.id == id || next.dst == banned) continue;
      pairs[count] = id;
      pairs[most + count++] = next.id;
    }
  }
  pairs.erase(pairs.begin() + most + count, pairs.end());
  pairs.erase(pairs.begin() + count, pairs.begin() + most);
  return pairs;
}

}  // namespace edgewise
