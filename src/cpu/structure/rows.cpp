// Copies of chosen rows, as in edgewise/convert.h.
#include <algorithm>
#include <cstddef>
#include <cstring>

#include "cpu/runtime/call.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/prefetch.h"
#include "edgewise/convert.h"
#include "ops/check.h"
#include "ops/ids.h"

namespace edgewise {
namespace {

constexpr int64_t kRowsAhead = 24;
constexpr int64_t kShortBytes = 128;

/// The checked arguments that both passes have.
struct Selection {
  cpu::Call call{"select_rows"};
  Neighbours from;
  Ids rows;
  Rows to;

  Selection(const Checker& check, const Adjacency& compressed, const View& chosen,
            const View& offsets)
      : from(check.structure(compressed, {Format::kCsc, Format::kCsr})),
        rows(check.ids("the rows", chosen, chosen.rows())),
        to{{check.matrix("the offsets", offsets, chosen.dtype, chosen.rows() + 1, 1), rows.wide},
           chosen.rows(),
           0} {
    check.require_cpu();
    check.require(from.rows.count > 0 || to.count == 0, "there are no rows to choose from.");
  }

  /// The edges of the chosen row with this number, or of the last.
  cpu::Range edges_of(int64_t index) {
    const int64_t last = to.count - 1;
    cpu::prefetch(from.rows.offsets, id_at(rows, std::min(index + (2 * kRowsAhead), last)));
    const int64_t row = id_at(rows, std::min(index, last));
    return cpu::positions(from.rows, cpu::checked(row, from.rows.count, call.fault()),
                          call.fault());
  }
};

/// `spare` ids from the start of the run may be read, and as many from `start` overwritten.
void copy_run(Ids from, cpu::Range run, IdsOut to, int64_t start, int64_t spare) {
  if (from.data == nullptr || from.wide != to.wide || run.begin == run.end) {
    for (int64_t at = run.begin; at < run.end; ++at) set_id(to, start++, id_at(from, at));
    return;
  }
  const int64_t bytes = to.wide ? 8 : 4;
  void* target = static_cast<std::byte*>(to.data) + (start * bytes);
  const void* source = static_cast<const std::byte*>(from.data) + (run.begin * bytes);
  // A copy of one length for all short rows is predicted. Later rows overwrite the excess.
  if ((run.end - run.begin) * bytes <= kShortBytes && spare * bytes >= kShortBytes) {
    std::memcpy(target, source, kShortBytes);
  } else {
    std::memcpy(target, source, (run.end - run.begin) * bytes);
  }
}

}  // namespace

int64_t measure_rows(const Context& context, const Adjacency& compressed, const View& rows,
                     const View& offsets) {
  const Checker check{"select_rows", context};
  Selection selection(check, compressed, rows, offsets);
  const IdsOut out{offsets.data, selection.rows.wide};
  const int64_t most = out.wide ? INT64_MAX : INT32_MAX;
  int64_t total = 0;
  for (int64_t index = 0; index < selection.to.count; ++index) {
    set_id(out, index, total);
    const cpu::Range edges = selection.edges_of(index);
    check.require(edges.end - edges.begin <= most - total, "the number of edges overflows ",
                  rows.dtype, '.');
    total += edges.end - edges.begin;
  }
  set_id(out, selection.to.count, total);
  selection.call.finish();
  return total;
}

void copy_rows(const Context& context, const Adjacency& compressed, const View& rows,
               const View& offsets, const View& nodes, const std::optional<View>& edge_ids) {
  const Checker check{"select_rows", context};
  Selection selection(check, compressed, rows, offsets);
  selection.to.edges = nodes.rows();
  const auto output = [&](const View& view) {
    void* data = check.matrix("an output", view, rows.dtype, selection.to.edges, 1);
    advise_huge_pages(data, selection.to.edges * size_of(rows.dtype));
    return IdsOut{data, selection.rows.wide};
  };
  const IdsOut out_nodes = output(nodes);
  const IdsOut out_ids = edge_ids ? output(*edge_ids) : IdsOut{};
  cpu::for_row_ranges(context, selection.to, 1, [&](cpu::Range range) {
    const Neighbours from = selection.from;
    const int64_t end = std::min(id_at(selection.to.offsets, range.end), selection.to.edges);
    for (int64_t index = range.begin; index < range.end; ++index) {
      const cpu::Range later = selection.edges_of(index + kRowsAhead);
      for (const Ids ids : {from.nodes, edge_ids ? from.edge_ids : from.nodes}) {
        cpu::prefetch(ids, later.begin);
        cpu::prefetch(ids, later.end - 1);
      }
      const cpu::Range edges = selection.edges_of(index);
      const cpu::Range room = cpu::positions(selection.to, index, selection.call.fault());
      check.require(room.end - room.begin == edges.end - edges.begin,
                    "the offsets are not those of these rows.");
      const int64_t spare = std::min(from.rows.edges - edges.begin, end - room.begin);
      copy_run(from.nodes, edges, out_nodes, room.begin, spare);
      if (edge_ids) copy_run(from.edge_ids, edges, out_ids, room.begin, spare);
    }
  });
  selection.call.finish();
}

}  // namespace edgewise
