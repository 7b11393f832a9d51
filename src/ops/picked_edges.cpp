#include <algorithm>
#include <vector>

#include "cpu/sampling/sampling.h"
#include "edgewise/neighbors.h"
#include "ops/picker.h"
#include "ops/sampling_outputs.h"

namespace edgewise {
namespace {

/// Writes the seed of each of the picks, which `slots` divides among the `seeds`.
void repeat_seeds(const Context& context, const Rows& slots, Ids seeds, IdsOut out) {
  cpu::for_row_ranges(context, slots, 1, [&](cpu::Range range) {
    int64_t slot = id_at(slots.offsets, range.begin);
    for (int64_t seed = range.begin; seed < range.end; ++seed) {
      const int64_t node = id_at(seeds, seed);
      for (const int64_t end = id_at(slots.offsets, seed + 1); slot < end; ++slot) {
        set_id(out, slot, node);
      }
    }
  });
}

void write_edge_ids(const Context& context, const Adjacency& adjacency, const View& positions,
                    const View& out) {
  const Ids places{positions.data, true};
  const auto gather = [&](const View& stored, void* into) {
    cpu::run(context, GatherProblem{stored.data, adjacency.num_edges(), size_of(stored.dtype),
                                    places, out.rows(), into});
  };
  if (!adjacency.edge_ids) {
    for (int64_t slot = 0; slot < out.rows(); ++slot) {
      set_id({out.data, out.dtype == DType::kInt64}, slot, id_at(places, slot));
    }
  } else if (adjacency.edge_ids->dtype == out.dtype) {
    gather(*adjacency.edge_ids, out.data);
  } else {
    std::vector<std::int32_t> narrow(out.rows());
    gather(*adjacency.edge_ids, narrow.data());
    std::ranges::copy(narrow, static_cast<int64_t*>(out.data));
  }
}

}  // namespace

PickedEdges pick_edges(const Context& context, const char* caller,
                       std::span<const PickRequest> requests, const AllocateIds& allocate) {
  const Checker check{caller, context};
  check.require_cpu();
  const Picks picks = pick_neighbors(context, caller, requests, allocate);
  const DType idtype = picks.nodes.dtype;
  const bool wide = idtype == DType::kInt64;
  const View seeds = new_ids(check, allocate, idtype, picks.nodes.rows());
  const View edge_ids = new_ids(check, allocate, idtype, picks.nodes.rows());
  const auto* offsets = static_cast<const int64_t*>(picks.offsets.data);
  int64_t start = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const PickRequest& request = requests[i];
    const int64_t count = picks.counts[i];
    if (count > 0) {
      repeat_seeds(context, {{offsets, true}, request.seeds.rows(), count},
                   {request.seeds.data, wide}, {slice(seeds, start, count).data, wide});
      write_edge_ids(context, request.adjacency, slice(picks.positions, start, count),
                     slice(edge_ids, start, count));
    }
    offsets += request.seeds.rows() + 1;
    start += count;
  }
  return {picks, seeds, edge_ids};
}

}  // namespace edgewise
