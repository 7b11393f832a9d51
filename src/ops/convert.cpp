#include "edgewise/convert.h"

#include <algorithm>

#include "cpu/structure/convert.h"
#include "cuda/formats.h"
#include "ops/backend.h"

namespace edgewise {
namespace {

/// With `may_narrow`, the compressed format may have int32 ids where the COO has int64.
void check_pair(const Checker& check, const Adjacency& coo, const Adjacency& compressed,
                bool may_narrow) {
  const Neighbours flat = check.structure(coo, {Format::kCoo});
  const Neighbours grouped = check.structure(compressed, {Format::kCsc, Format::kCsr});
  const bool narrows = may_narrow && flat.nodes.wide && !grouped.nodes.wide &&
                       std::max(coo.num_src, coo.num_dst) <= INT32_MAX;
  check.require(flat.rows.edges == grouped.rows.edges &&
                    (narrows || flat.nodes.wide == grouped.nodes.wide) &&
                    coo.num_src == compressed.num_src && coo.num_dst == compressed.num_dst,
                "the two formats differ in size or id type.");
  check.require(grouped.nodes.wide || flat.rows.edges <= INT32_MAX, flat.rows.edges,
                " edges do not fit in int32.");
}

}  // namespace

bool compress(const Context& context, const Adjacency& coo, const Adjacency& out) {
  const Checker check{"compress", context};
  check_pair(check, coo, out, !context.device.is_cuda());
  if (!uses_cuda(check)) return cpu::compress(context, coo, out);
  check.require(out.edge_ids.has_value(), "the output needs room for edge ids.");
  if constexpr (cuda::kCompiled) cuda::compress(context, coo, out);
  return true;
}

void expand(const Context& context, const Adjacency& compressed, const Adjacency& coo) {
  const Checker check{"expand", context};
  check_pair(check, coo, compressed, false);
  if (!uses_cuda(check)) {
    cpu::expand(context, compressed, coo);
  } else if constexpr (cuda::kCompiled) {
    cuda::expand(context, compressed, coo);
  }
}

void concatenate(const Context& context, std::span<const Adjacency> parts, const Adjacency& coo) {
  const Checker check{"concatenate", context};
  check.require_cpu();
  const Neighbours whole = check.structure(coo, {Format::kCoo});
  // Counting down cannot overflow.
  int64_t sources = coo.num_src;
  int64_t destinations = coo.num_dst;
  int64_t edges = whole.rows.edges;
  for (const Adjacency& part : parts) {
    check.require(check.structure(part, {Format::kCoo}).nodes.wide == whole.nodes.wide,
                  "the parts differ in id type.");
    sources -= part.num_src;
    destinations -= part.num_dst;
    edges -= part.num_edges();
    if (sources < 0 || destinations < 0 || edges < 0) break;
  }
  check.require(sources == 0 && destinations == 0 && edges == 0,
                "the output's size is not the sum of the parts' sizes.");
  check.require(whole.nodes.wide || (coo.num_src <= INT32_MAX && coo.num_dst <= INT32_MAX &&
                                     whole.rows.edges <= INT32_MAX),
                "the union is too large for int32 ids.");
  cpu::concatenate(context, parts, coo);
}

}  // namespace edgewise
