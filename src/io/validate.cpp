#include "io/parser.h"

namespace edgewise::io {
namespace {

/// Checked ids of either width.
struct IdVector {
  const void* data;
  int64_t size;
  bool is_wide;

  int64_t operator[](int64_t at) const {
    return is_wide ? static_cast<const int64_t*>(data)[at]
                   : static_cast<const std::int32_t*>(data)[at];
  }
};

/// One of the two terms has its top bit set if an id is outside. This form vectorises everywhere.
template <class Unsigned>
bool all_below(const IdVector& ids, int64_t count) {
  const auto last = static_cast<Unsigned>(count - 1);
  Unsigned bits = 0;
  for (const Unsigned id : std::span(static_cast<const Unsigned*>(ids.data), ids.size)) {
    bits |= id | (last - id);
  }
  return std::countl_zero(bits) > 0;
}

/// The sum of these over a layout does not depend on the order of its edges.
uint64_t fingerprint(uint64_t src, uint64_t dst, uint64_t id) {
  const uint64_t ends = (src * 0x9E3779B185EBCA87) ^ std::rotl(dst * 0xC2B2AE3D27D4EB4F, 32);
  return ends * std::rotl((id + 1) * 0x165667B19E3779F9, 32) + ends;
}

struct Validator {
  std::string_view file;
  int64_t index;
  Element id_type;

  [[noreturn]] void refuse(Phrases cause) const {
    fail({file, " is truncated or corrupt: in graph ", index, ", "}, cause);
  }

  [[nodiscard]] IdVector ids(const Array& array) const {
    if (array.shape.size() != 1 || array.element != id_type) {
      refuse({"the ids are not vectors of one integer type."});
    }
    return {array.memory.data, array.shape[0], id_type == Element::kInt64};
  }

  void check_range(const Array& array, int64_t size, int64_t count, const char* what) const {
    const IdVector values = ids(array);
    if (values.size != size)
      refuse({"there are ", values.size, " ", what, " instead of ", size, "."});
    if (values.is_wide ? all_below<uint64_t>(values, count)
                       : all_below<std::uint32_t>(values, count)) {
      return;
    }
    int64_t at = 0;
    while (values[at] >= 0 && values[at] < count) ++at;
    refuse(
        {"the ", what, " hold ", values[at], ", which is out of range: the limit is ", count, "."});
  }

  void check_rows(const Rows& rows) const {
    if (rows.count < 0 || (id_type == Element::kInt32 && rows.count > INT32_MAX)) {
      refuse({"the ids cannot number ", rows.count, " nodes or edges."});
    }
    for (const NamedArray& feature : rows.features) {
      if (feature.array.shape.empty() || feature.array.shape[0] != rows.count) {
        refuse({"a feature lacks the ", rows.count, " rows of its nodes or edges."});
      }
    }
    if (rows.batch_counts) check_batch(*rows.batch_counts, rows.batch_owners, rows.count);
  }

  void check_batch(const Array& sizes, const std::optional<Array>& owners, int64_t total) const {
    const IdVector counts = ids(sizes);
    std::vector<int64_t> owned(counts.size);
    if (owners) {
      check_range(*owners, total, counts.size, "graph numbers");
      const IdVector numbers = ids(*owners);
      for (int64_t row = 0; row < total; ++row) ++owned[numbers[row]];
    }
    int64_t graph = 0;
    for (; graph < counts.size; total -= counts[graph++]) {
      if (counts[graph] < 0 || counts[graph] > total) break;
      if (owners && owned[graph] != counts[graph]) break;
    }
    if (graph < counts.size || total != 0) refuse({"the sizes of the batch do not add up."});
  }

  /// Also drops edge ids that only count upwards.
  void check_layout(Layout& layout, int64_t num_src, int64_t num_dst, int64_t num_edges) const {
    const bool by_dst = layout.format == Format::kCsc;
    check_range(layout.second, num_edges, by_dst ? num_src : num_dst, "node ids");
    if (layout.format == Format::kCoo) {
      check_range(layout.first, num_edges, num_src, "node ids");
      return;
    }
    const IdVector starts = ids(layout.first);
    const int64_t rows = by_dst ? num_dst : num_src;
    bool rises = starts.size - 1 == rows && starts[0] == 0 && starts[rows] == num_edges;
    for (int64_t row = 0; rises && row < rows; ++row) rises = starts[row] <= starts[row + 1];
    if (!rises) refuse({"the row offsets (indptr) do not rise from 0 to the number of edges."});
    if (!layout.edge_ids) return;

    check_range(*layout.edge_ids, num_edges, num_edges, "edge ids");
    const IdVector edge_ids = ids(*layout.edge_ids);
    int64_t in_place = 0;
    while (in_place < num_edges && edge_ids[in_place] == in_place) ++in_place;
    if (in_place == num_edges) {
      layout.edge_ids.reset();
      return;
    }
    std::vector<uint64_t> seen(num_edges / 64 + 1);
    for (int64_t at = 0; at < num_edges; ++at) {
      const auto id = static_cast<uint64_t>(edge_ids[at]);
      seen[id / 64] |= uint64_t{1} << (id % 64);
    }
    int64_t distinct = 0;
    for (const uint64_t word : seen) distinct += std::popcount(word);
    if (distinct != num_edges) refuse({"two edges have the same id."});
  }

  struct Summary {
    uint64_t fingerprint = 0;
    bool has_own_order = false;
  };

  [[nodiscard]] Summary summarise(const Layout& layout) const {
    const IdVector first = ids(layout.first);
    const IdVector second = ids(layout.second);
    Summary summary;
    if (layout.format == Format::kCoo) {
      for (int64_t at = 0; at < first.size; ++at) {
        summary.fingerprint += fingerprint(first[at], second[at], at);
      }
      return summary;
    }
    const IdVector edge_ids = layout.edge_ids ? ids(*layout.edge_ids) : IdVector{};
    const bool by_dst = layout.format == Format::kCsc;
    for (int64_t row = 0; row + 1 < first.size; ++row) {
      for (int64_t at = first[row], previous = 0; at < first[row + 1]; ++at) {
        const int64_t id = edge_ids.size > 0 ? edge_ids[at] : at;
        summary.fingerprint +=
            fingerprint(by_dst ? second[at] : row, by_dst ? row : second[at], id);
        summary.has_own_order |= id < previous;
        previous = id;
      }
    }
    return summary;
  }

  void reconcile(std::span<Layout> layouts) const {
    const Summary first = summarise(layouts[0]);
    bool is_settled = first.has_own_order;
    for (Layout& layout : layouts.subspan(1)) {
      const Summary summary = summarise(layout);
      if (summary.fingerprint != first.fingerprint) refuse({"two formats hold different edges."});
      if (summary.has_own_order && !is_settled) std::swap(layout, layouts[0]);
      is_settled |= summary.has_own_order;
    }
  }
};

}  // namespace

void validate(const Parser::Parts& graph, Arena& arena, std::string_view file, int64_t index) {
  const bool is_narrow = graph.relations[0].layouts[0].second.element == Element::kInt32;
  const Validator check{file, index, is_narrow ? Element::kInt32 : Element::kInt64};
  for (const Rows& nodes : graph.nodes) check.check_rows(nodes);
  for (Relation& relation : graph.relations) {
    const int64_t sources = graph.num_src_types.value_or(0);
    if (graph.num_src_types && (relation.src_type >= sources || relation.dst_type < sources)) {
      check.refuse({"a relation of a block does not run from its sources to its destinations."});
    }
    relation.edges.count = check.ids(relation.layouts[0].second).size;
    check.check_rows(relation.edges);
    const auto layouts = arena.make<Layout>(relation.layouts.size());
    for (std::size_t i = 0; i < layouts.size(); ++i) {
      layouts[i] = relation.layouts[i];
      check.check_layout(layouts[i], graph.nodes[relation.src_type].count,
                         graph.nodes[relation.dst_type].count, relation.edges.count);
    }
    if (layouts.size() > 1) check.reconcile(layouts);
    relation.layouts = layouts;
  }
}

}  // namespace edgewise::io
