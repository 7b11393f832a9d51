// The factors that normalise by degree, as in edgewise/convert.h.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/runtime/call.h"
#include "cpu/runtime/parallel.h"
#include "edgewise/convert.h"
#include "ops/check.h"
#include "ops/ids.h"

namespace edgewise {
namespace {

/// How often each of the `nodes` occurs among the `ends` of so many `edges`.
std::vector<int64_t> count_ends(Ids ends, int64_t edges, int64_t nodes) {
  cpu::Call call("degrees");
  std::vector<int64_t> counts(nodes + 1);  // A bad id is counted in the first, which must exist.
  for (int64_t edge = 0; edge < edges; ++edge) {
    ++counts[cpu::checked(id_at(ends, edge), nodes, call.fault())];
  }
  call.finish();
  return counts;
}

template <class T, class Degree>
void write_inverses(const Context& context, int64_t nodes, bool roots, const Degree& degree_of,
                    T* out) {
  cpu::for_ranges(context, nodes, 1, [=](cpu::Range range) {
    for (int64_t node = range.begin; node < range.end; ++node) {
      const auto degree = static_cast<T>(std::max<int64_t>(degree_of(node), 1));
      out[node] = 1 / (roots ? std::sqrt(degree) : degree);
    }
  });
}

}  // namespace

void inverse_degrees(const Context& context, const Adjacency& adjacency, bool of_sources,
                     bool roots, const View& out) {
  const Checker check{"inverse_degrees", context};
  check.require_cpu();
  const Neighbours graph = check.structure(adjacency);
  const int64_t nodes = of_sources ? adjacency.num_src : adjacency.num_dst;
  check.require(out.dtype == DType::kFloat32 || out.dtype == DType::kFloat64,
                "the output must be float32 or float64.");
  void* const data = check.matrix("the output", out, out.dtype, nodes, 1);
  const auto write = [&](const auto& degree_of) {
    out.dtype == DType::kFloat64
        ? write_inverses(context, nodes, roots, degree_of, static_cast<double*>(data))
        : write_inverses(context, nodes, roots, degree_of, static_cast<float*>(data));
  };
  if (adjacency.format == (of_sources ? Format::kCsr : Format::kCsc)) {
    write([offsets = graph.rows.offsets](int64_t node) {
      const auto begin = static_cast<std::uint64_t>(id_at(offsets, node));
      return static_cast<int64_t>(id_at(offsets, node + 1) - begin);
    });
    return;
  }
  const bool is_first = of_sources && adjacency.format == Format::kCoo;
  const Ids ends = is_first ? Ids{adjacency.first.data, graph.nodes.wide} : graph.nodes;
  const std::vector<int64_t> counts = count_ends(ends, graph.rows.edges, nodes);
  write([degrees = counts.data()](int64_t node) { return degrees[node]; });
}

}  // namespace edgewise
