#include "edgewise/coalesce.h"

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

}  // namespace

int64_t coalesce(const Context& context, const Adjacency& coo, const View& src, const View& dst,
                 const View& starts, const View& order) {
  const Checker check{"coalesce", context};
  check.require(!context.device.is_cuda(), "this op runs on the CPU alone.");
  const Ids destinations = check.structure(coo, {Format::kCoo}).nodes;
  const Ids sources{coo.first.data, destinations.wide};
  const int64_t count = coo.num_edges();
  check.require(sources.wide || count <= INT32_MAX, "the edges do not fit in int32.");
  const auto output = [&](const View& view, int64_t rows) {
    return IdsOut{check.matrix("an output", view, coo.first.dtype, rows, 1), sources.wide};
  };
  const IdsOut out_src = output(src, count);
  const IdsOut out_dst = output(dst, count);
  const IdsOut out_starts = output(starts, count + 1);
  const IdsOut out_order = output(order, count);

  // A counting sort by source, after which row r lies between offsets r and r + 1.
  std::vector<int64_t> offsets(static_cast<std::size_t>(coo.num_src) + 2);
  for (int64_t id = 0; id < count; ++id) {
    const int64_t row = load(sources, id);
    check.require(cpu::in_range(row, coo.num_src), "a source is out of range.");
    ++offsets[row + 2];
  }
  for (int64_t row = 0; row < coo.num_src; ++row) offsets[row + 2] += offsets[row + 1];
  const auto edges = std::make_unique_for_overwrite<Edge[]>(count);
  for (int64_t id = 0; id < count; ++id) {
    edges[offsets[load(sources, id) + 1]++] = {load(destinations, id), id};
  }
  const Rows rows{{offsets.data(), true}, coo.num_src, count};
  cpu::for_row_ranges(context, rows, cpu::kRandomRead, [&](cpu::Range part) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      std::sort(edges.get() + offsets[row], edges.get() + offsets[row + 1]);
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

}  // namespace edgewise
