// Copies of chosen rows, as in edgewise/convert.h.
#include <algorithm>
#include <numeric>

#include "cpu/runtime/call.h"
#include "cpu/runtime/id_views.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/prefetch.h"
#include "cpu/runtime/wide_floats.h"
#include "edgewise/convert.h"
#include "ops/check.h"
#include "ops/ids.h"

namespace edgewise {
namespace {

constexpr int64_t kRowsAhead = 24;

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

  /// The edges of the chosen row with this number.
  cpu::Range edges_of(int64_t index) {
    const int64_t last = to.count - 1;
    cpu::prefetch(from.rows.offsets, id_at(rows, std::min(index + (2 * kRowsAhead), last)));
    const int64_t row = id_at(rows, index);
    return cpu::positions(from.rows, cpu::checked(row, from.rows.count, call.fault()),
                          call.fault());
  }
};

void* fresh_vector(const Checker& check, const View& view, DType dtype, int64_t count) {
  void* data = check.matrix("an output", view, dtype, count, 1);
  advise_huge_pages(data, count * size_of(dtype));
  return data;
}

/// Takes the ids of a row's edges, which are their positions if the format has none.
template <class To>
struct IdWriter {
  To* out;  // null if they are not wanted

  [[nodiscard]] bool reads_ids() const { return out != nullptr; }

  template <class From>
  bool write(const From* ids, cpu::Range edges, int64_t place) const {
    if (out == nullptr) return true;
    if (ids == nullptr) {
      std::iota(out + place, out + place + (edges.end - edges.begin), static_cast<To>(edges.begin));
    } else {
      std::copy(ids + edges.begin, ids + edges.end, out + place);
    }
    return true;
  }
};

/// Takes the value of each of a row's edges in place of its id.
template <class Value>
struct ValueWriter {
  const Value* values;
  int64_t count;
  Value* out;

  static bool reads_ids() { return true; }

  template <class From>
  bool write(const From* ids, cpu::Range edges, int64_t place) const {
    for (int64_t at = edges.begin; at < edges.end; ++at) {
      const int64_t edge = ids == nullptr ? at : ids[at];
      if (!cpu::in_range(edge, count)) return false;
      out[place++] = values[edge];
    }
    return true;
  }
};

/// Copies a `range` of the chosen rows, from ids of the type From to those of the type To. False
/// if the offsets are not those of these rows.
template <class From, class To, class Writer>
bool copy_range(const Selection& selection, cpu::Range range, To* out_nodes, const Writer writer) {
  // These are copies, so that the compiler knows that no store changes them.
  const auto* const starts = static_cast<const From*>(selection.from.rows.offsets.data);
  const auto* const nodes = static_cast<const From*>(selection.from.nodes.data);
  const auto* const ids = static_cast<const From*>(selection.from.edge_ids.data);
  const auto* const rows = static_cast<const To*>(selection.rows.data);
  const auto* const places = static_cast<const To*>(selection.to.offsets.data);
  const Rows from = selection.from.rows;
  const int64_t room = selection.to.edges;
  for (int64_t index = range.begin; index < range.end; ++index) {
    cpu::prefetch(starts, rows[std::min(index + (2 * kRowsAhead), range.end - 1)], sizeof(From));
    const int64_t later = rows[std::min(index + kRowsAhead, range.end - 1)];
    if (!cpu::in_range(later, from.count) || !cpu::in_range(rows[index], from.count)) return false;
    for (const From* array : {nodes, writer.reads_ids() && ids != nullptr ? ids : nodes}) {
      cpu::prefetch(array, starts[later], sizeof(From));
      cpu::prefetch(array, std::max<From>(starts[later + 1], 1) - 1, sizeof(From));
    }
    const int64_t begin = starts[rows[index]];
    const int64_t end = starts[rows[index] + 1];
    const int64_t place = places[index];
    const bool fits = begin >= 0 && begin <= end && end <= from.edges && place >= 0 &&
                      end - begin <= room - place && place + (end - begin) == places[index + 1];
    if (!fits || !writer.write(ids, {begin, end}, place)) return false;
    std::copy(nodes + begin, nodes + end, out_nodes + place);
  }
  return true;
}

/// `writer_for` makes a writer, given a value of the type of the rows.
template <class WriterFor>
void copy_all(const Checker& check, const Adjacency& compressed, Selection& selection,
              const View& nodes, const WriterFor& writer_for) {
  const DType idtype = selection.rows.wide ? DType::kInt64 : DType::kInt32;
  selection.to.edges = nodes.rows();
  void* const out_nodes = fresh_vector(check, nodes, idtype, nodes.rows());
  cpu::for_row_ranges(check.context, selection.to, 1, [&](cpu::Range range) {
    const bool copied = cpu::with_id_type(compressed, [&]<class From>(From) {
      const auto copy = [&]<class To>(To id) {
        return copy_range<From>(selection, range, static_cast<To*>(out_nodes), writer_for(id));
      };
      return selection.rows.wide ? copy(int64_t{}) : copy(std::int32_t{});
    });
    check.require(copied,
                  "the offsets are not those of these rows: the id tensors of the graph were "
                  "changed in place.");
  });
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
  void* const out = edge_ids ? fresh_vector(check, *edge_ids, rows.dtype, nodes.rows()) : nullptr;
  copy_all(check, compressed, selection, nodes,
           [&]<class To>(To) { return IdWriter<To>{static_cast<To*>(out)}; });
}

void copy_rows_with_values(const Context& context, const Adjacency& compressed, const View& rows,
                           const View& offsets, const View& nodes, const EdgeValues& values) {
  const Checker check{"select_rows", context};
  Selection selection(check, compressed, rows, offsets);
  const DType dtype = cpu::wide_float_type(check, "the values", values.all);
  const int64_t count = compressed.num_edges();
  const void* const all = check.matrix("the values", values.all, dtype, count, 1);
  void* const out = fresh_vector(check, values.chosen, dtype, nodes.rows());
  cpu::with_wide_float(dtype, [&]<class T>(T) {
    const ValueWriter<T> writer{static_cast<const T*>(all), count, static_cast<T*>(out)};
    copy_all(check, compressed, selection, nodes, [&](auto) { return writer; });
  });
}

}  // namespace edgewise
