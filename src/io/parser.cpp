#include "io/parser.h"

#include "edgewise/system.h"

namespace edgewise::io {
namespace {

constexpr int kMostDims = 64;  // torch's limit
constexpr int64_t kLeastArrayBytes = sizeof(ArrayHeader) + 8;
constexpr int64_t kUnknown = -1;

std::optional<Element> element_of(const ArrayHeader& header) {
  if (header.lanes != 1 || header.exact_element > kElementCodes.size()) return std::nullopt;
  if (header.exact_element != 0) {
    const auto element = static_cast<Element>(header.exact_element - 1);
    return code_of(element) == header.code ? std::optional(element) : std::nullopt;
  }
  for (std::size_t number = 1; number < kElementCodes.size(); ++number) {  // DGL has no booleans
    if (kElementCodes[number] == header.code) return static_cast<Element>(number);
  }
  return std::nullopt;
}

}  // namespace

std::string_view Parser::text() {
  const auto letters = arena_.make<char>(in_.count(1));
  in_.read(letters.data(), std::ssize(letters));
  return {letters.data(), letters.size()};
}

int64_t Parser::describe(Array& array) {
  const auto header = in_.next<ArrayHeader>();
  if (header.mark != kArrayMark) in_.refuse({"an array lacks its mark."});
  if (header.exact_element != 0 && !in_.has_addition()) {
    in_.refuse({"an array refers to checksums that are missing from the end of the file."});
  }
  const std::optional<Element> element = element_of(header);
  if (!element) in_.refuse({"an array has an unknown element type."});
  if (header.ndim < 0 || header.ndim > kMostDims) {
    in_.refuse({"an array has ", header.ndim, " dimensions."});
  }
  const auto shape = arena_.make<int64_t>(header.ndim);
  in_.read(shape.data(), 8 * std::ssize(shape));
  // The strides of an empty array must not overflow either.
  int64_t extent = header.code.bits / 8;
  bool is_empty = false;
  for (const int64_t length : shape) {
    is_empty |= length == 0;
    if (length < 0 || __builtin_mul_overflow(extent, std::max<int64_t>(length, 1), &extent)) {
      in_.refuse({"an array has a dimension of length ", length, "."});
    }
  }
  const int64_t bytes = in_.count(1);
  if (bytes != (is_empty ? 0 : extent)) in_.refuse({"an array's size does not match its shape."});
  array = {{}, *element, shape};
  return bytes;
}

Array Parser::array() {
  Array array;
  const int64_t bytes = describe(array);
  array.memory = allocate_(array.element, array.shape);
  advise_huge_pages(array.memory.data, bytes);
  in_.read(array.memory.data, bytes);
  return array;
}

std::span<const int64_t> Parser::integers() {
  Array array;
  const int64_t bytes = describe(array);
  if (bytes > 0 && array.element != Element::kInt64) in_.refuse({"an array has the wrong type."});
  const auto values = arena_.make<int64_t>(bytes / 8);
  in_.read(values.data(), bytes);
  return values;
}

std::optional<Array> Parser::edge_ids() {
  const Array ids = array();
  return ids.shape.size() == 1 && ids.shape[0] == 0 ? std::nullopt : std::optional(ids);
}

std::span<const NamedArray> Parser::named_arrays() {
  const auto items = arena_.make<NamedArray>(in_.count(8 + kLeastArrayBytes));
  for (NamedArray& item : items) item = {text(), array()};
  return items;
}

// A graph in CSR whose nodes are the node types and whose edges are the relations.
Parser::Parts Parser::types() {
  in_.expect(kTypeGraphMark, "the mark of the types");
  in_.expect(kCompressedMark, "the mark of the types");
  const int64_t num_types = in_.count(8);
  in_.expect(num_types, "the number of node types");
  const auto starts = integers();
  const auto targets = integers();
  const auto ids = integers();
  in_.next<char>();
  const int64_t num_relations = std::ssize(targets);
  bool is_sound = num_relations > 0 && std::ssize(starts) == num_types + 1 && starts[0] == 0 &&
                  starts[num_types] == num_relations &&
                  (ids.empty() || ids.size() == targets.size());
  for (int64_t type = 0; is_sound && type < num_types; ++type) {
    is_sound = starts[type] <= starts[type + 1];
  }
  // Each relation has five bytes or more to come, and so has each node type.
  if (!is_sound || num_relations + num_types > in_.remaining() / 5) {
    in_.refuse({"the table of types is invalid."});
  }

  const Parts graph{arena_.make<Rows>(num_types), arena_.make<Relation>(num_relations), {}};
  for (Rows& nodes : graph.nodes) nodes.count = kUnknown;
  for (Relation& relation : graph.relations) relation.src_type = kUnknown;
  for (int64_t type = 0; type < num_types; ++type) {
    for (int64_t at = starts[type]; at < starts[type + 1]; ++at) {
      const int64_t id = ids.empty() ? at : ids[at];
      if (id < 0 || id >= num_relations || graph.relations[id].src_type != kUnknown ||
          targets[at] < 0 || targets[at] >= num_types) {
        in_.refuse({"the table of types holds an invalid id."});
      }
      graph.relations[id].src_type = type;
      graph.relations[id].dst_type = targets[at];
    }
  }
  return graph;
}

Parser::Parts Parser::graph_v1() {
  const Parts graph{arena_.make<Rows>(1), arena_.make<Relation>(1), {}};
  const auto layouts = arena_.make<Layout>(1);
  layouts[0] = {Format::kCsc, array(), array(), edge_ids()};
  const auto pointers = layouts[0].first.shape;
  // The names are those that DGL gives to a graph of this version.
  graph.nodes[0] = {"_U", pointers.empty() ? kUnknown : pointers[0] - 1, named_arrays(), {}, {}};
  graph.relations[0] = {{"_E", 0, named_arrays(), {}, {}}, 0, 0, layouts};
  return graph;
}

Parser::Parts Parser::graph_v2() {
  in_.expect(kGraphMark, "the mark of a graph");
  const Parts graph = types();
  const auto each_relation = [&] {
    in_.expect(graph.relations.size(), "the number of relations");
    return graph.relations;
  };
  const auto each_node_type = [&] {
    in_.expect(graph.nodes.size(), "the number of node types");
    return graph.nodes;
  };
  for (Relation& each : each_relation()) relation(each, graph.nodes);
  for (Rows& nodes : each_node_type()) count_nodes(nodes, in_.next());
  for (Rows& nodes : each_node_type()) nodes.features = named_arrays();
  for (Relation& each : each_relation()) each.edges.features = named_arrays();
  for (Rows& nodes : each_node_type()) nodes.name = text();
  for (Relation& each : each_relation()) each.edges.name = text();
  return graph;
}

// A record gives the number of nodes of a type once, and again in each matrix that has them.
void Parser::count_nodes(Rows& nodes, int64_t count) const {
  if (count < 0 || (nodes.count != kUnknown && nodes.count != count)) {
    in_.refuse({"the number of nodes, ", count, ", is invalid or disagrees with an earlier one."});
  }
  nodes.count = count;
}

unsigned Parser::formats() {
  const auto word = in_.next<uint64_t>();
  if (word > kIsFormatSet && word <= (kIsFormatSet | kAllFormats)) return word & kAllFormats;
  if (word > 3) in_.refuse({"a sparse format is unknown."});
  return word == 0 ? kAllFormats : 1U << (word - 1);
}

void Parser::relation(Relation& relation, std::span<Rows> nodes) {
  in_.expect(kRelationMark, "the mark of a relation");
  const unsigned stored = formats();
  relation.allowed = formats() | stored;
  const auto layouts = arena_.make<Layout>(std::popcount(stored));
  Layout* layout = layouts.data();
  for (const Format format : {Format::kCoo, Format::kCsr, Format::kCsc}) {
    if ((stored & bit_of(format)) == 0) continue;
    types();  // those of this relation alone
    in_.expect(format == Format::kCoo ? kCooMark : kCompressedMark, "the mark of a matrix");
    for (const int64_t type : types_in_stored_order(relation, format)) {
      count_nodes(nodes[type], in_.next());
    }
    *layout = {format, array(), array(), std::nullopt};
    if (format == Format::kCoo) {
      if (!integers().empty()) in_.refuse({"a list of edges has ids of its own."});
      in_.next<std::uint16_t>();  // claims to be sorted, on which nothing here relies
    } else {
      layout->edge_ids = edge_ids();
      in_.next<char>();
    }
    ++layout;
  }
  relation.layouts = layouts;
}

void Parser::extras(Parts& graph) {
  if (const int64_t sources = in_.next(); sources != kUnknown) graph.num_src_types = sources;
  for (Rows& nodes : graph.nodes) batch(nodes);
  for (Relation& relation : graph.relations) batch(relation.edges);
}

void Parser::batch(Rows& rows) {
  const int64_t arrays = in_.next();
  if (arrays < 0 || arrays > 2) in_.refuse({"the sizes of a batch are invalid."});
  if (arrays >= 1) rows.batch_counts = array();
  if (arrays == 2) rows.batch_owners = array();
}

}  // namespace edgewise::io
