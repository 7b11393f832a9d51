#include "io/bytes.h"

namespace edgewise::io {
namespace {

/// Writes the records of a file, or keeps them in memory for later.
class Printer {
 public:
  explicit Printer(Sink& sink) : sink_(&sink) {}
  explicit Printer(std::string& kept) : kept_(&kept) {}

  [[gnu::noinline]] void bytes(const void* data, int64_t count) const {
    if (sink_ != nullptr) {
      sink_->write(data, count);
    } else if (count > 0) {
      kept_->append(static_cast<const char*>(data), count);
    }
  }

  void word(uint64_t value) const { bytes(&value, 8); }

  void text(std::string_view letters) const {
    word(letters.size());
    bytes(letters.data(), std::ssize(letters));
  }

  static int64_t data_bytes(const Array& array) {
    int64_t count = code_of(array.element).bits / 8;
    for (const int64_t length : array.shape) count *= length;
    return count;
  }

  void describe(const Array& array) const {
    ArrayHeader header;
    header.exact_element = static_cast<uint64_t>(array.element) + 1;
    header.ndim = static_cast<std::int32_t>(array.shape.size());
    header.code = code_of(array.element);
    bytes(&header, sizeof header);
    bytes(array.shape.data(), 8 * std::ssize(array.shape));
    word(data_bytes(array));
  }

  void array(const Array& array) const {
    if (array.memory.data == nullptr && data_bytes(array) > 0) fail({"A tensor has no memory."});
    describe(array);
    bytes(array.memory.data, data_bytes(array));
  }

  void integers(std::span<int64_t> values) const {
    const int64_t length = std::ssize(values);
    array({{values.data()}, Element::kInt64, {&length, 1}});
  }

  static int64_t size_of(std::span<const NamedArray> items) {
    int64_t size = 8;
    for (const auto& [name, array] : items) {
      size += std::ssize(name) + 8 * std::ssize(array.shape) + data_bytes(array);
      size += 16 + int64_t{sizeof(ArrayHeader)};
    }
    return size;
  }

  void named_arrays(std::span<const NamedArray> items) const {
    word(items.size());
    for (const NamedArray& item : items) {
      text(item.name);
      array(item.array);
    }
  }

  void types(int64_t num_types, std::span<const Relation> relations) const {
    std::vector<int64_t> starts(num_types + 2);
    std::vector<int64_t> targets(relations.size());
    std::vector<int64_t> ids(relations.size());
    for (const Relation& relation : relations) ++starts[relation.src_type + 2];
    for (int64_t type = 2; type <= num_types; ++type) starts[type] += starts[type - 1];
    for (int64_t id = 0; id < std::ssize(relations); ++id) {
      const int64_t at = starts[relations[id].src_type + 1]++;
      targets[at] = relations[id].dst_type;
      ids[at] = id;
    }
    word(kTypeGraphMark);
    word(kCompressedMark);
    word(num_types);
    word(num_types);
    integers(std::span(starts).first(num_types + 1));
    integers(targets);
    integers(ids);
    unsorted(1);
  }

  void graph(const Graph& graph) const {
    const auto each_relation = [&] {
      word(graph.relations.size());
      return graph.relations;
    };
    const auto each_node_type = [&] {
      word(graph.nodes.size());
      return graph.nodes;
    };
    word(kGraphMark);
    types(std::ssize(graph.nodes), graph.relations);
    for (const Relation& each : each_relation()) relation(each, graph.nodes);
    for (const Rows& nodes : each_node_type()) word(nodes.count);
    for (const Rows& nodes : each_node_type()) named_arrays(nodes.features);
    for (const Relation& each : each_relation()) named_arrays(each.edges.features);
    for (const Rows& nodes : each_node_type()) text(nodes.name);
    for (const Relation& each : each_relation()) text(each.edges.name);
  }

  /// Writes nothing for a graph that is neither a block nor a batch.
  void extras(const Graph& graph) const {
    bool is_needed = graph.num_src_types.has_value();
    for (const Rows& nodes : graph.nodes) is_needed |= nodes.batch_counts.has_value();
    for (const Relation& each : graph.relations) is_needed |= each.edges.batch_counts.has_value();
    if (!is_needed) return;
    word(graph.num_src_types.value_or(-1));
    for (const Rows& nodes : graph.nodes) batch(nodes);
    for (const Relation& each : graph.relations) batch(each.edges);
  }

 private:
  void unsorted(int64_t flags) const { bytes("\0", flags); }

  void batch(const Rows& rows) const {
    const bool has_owners = rows.batch_counts && rows.batch_owners;
    word(has_owners ? 2 : static_cast<int>(rows.batch_counts.has_value()));
    if (rows.batch_counts) array(*rows.batch_counts);
    if (has_owners) array(*rows.batch_owners);
  }

  /// DGL expects the ids 0, 1, 2... to be spelt out.
  void positions(const Array& like) const {
    describe(like);
    const int64_t width = code_of(like.element).bits / 8;
    std::array<char, 8192 + 8> piece{};
    for (int64_t id = 0; id < like.shape[0];) {
      int64_t filled = 0;
      for (; id < like.shape[0] && filled < 8192; ++id, filled += width) {
        std::memcpy(piece.data() + filled, &id, 8);
      }
      bytes(piece.data(), filled);
    }
  }

  void relation(const Relation& relation, std::span<const Rows> nodes) const {
    unsigned stored = 0;
    for (const Layout& layout : relation.layouts) stored |= bit_of(layout.format);
    word(kRelationMark);
    // Before 1.1, DGL knew only the word for one format.
    word(std::has_single_bit(stored) ? std::bit_width(stored) : kIsFormatSet | stored);
    word(kIsFormatSet | relation.allowed | stored);
    for (const Format format : {Format::kCoo, Format::kCsr, Format::kCsc}) {
      for (const Layout& layout : relation.layouts) {
        if (layout.format == format) matrix(layout, relation, nodes);
      }
    }
  }

  void matrix(const Layout& layout, const Relation& relation, std::span<const Rows> nodes) const {
    Relation alone;
    alone.dst_type = relation.src_type == relation.dst_type ? 0 : 1;
    types(alone.dst_type + 1, {&alone, 1});
    word(layout.format == Format::kCoo ? kCooMark : kCompressedMark);
    for (const int64_t type : types_in_stored_order(relation, layout.format))
      word(nodes[type].count);
    array(layout.first);
    array(layout.second);
    if (layout.format == Format::kCoo) {
      integers({});
    } else if (layout.edge_ids) {
      array(*layout.edge_ids);
    } else {
      positions(layout.second);
    }
    unsorted(layout.format == Format::kCoo ? 2 : 1);
  }

  Sink* sink_ = nullptr;
  std::string* kept_ = nullptr;
};

bool has_types_and_layouts(const Graph& graph) {
  const auto is_type = [&](int64_t type) { return type >= 0 && type < std::ssize(graph.nodes); };
  bool is_whole = !graph.relations.empty();
  for (const Relation& relation : graph.relations) {
    is_whole &= is_type(relation.src_type) && is_type(relation.dst_type);
    unsigned stored = 0;
    for (const Layout& layout : relation.layouts) {
      is_whole &= (stored & bit_of(layout.format)) == 0 && layout.second.shape.size() == 1;
      stored |= bit_of(layout.format);
    }
    is_whole &= stored != 0;
  }
  return is_whole;
}

}  // namespace

class GraphWriter::State {
 public:
  State(std::string_view path, int64_t num_graphs, std::span<const NamedArray> labels)
      : sink_(path), num_graphs_(num_graphs) {
    const std::array<uint64_t, kHeaderBytes / 8> header{kGraphFileMark, 2, 2,
                                                        static_cast<uint64_t>(num_graphs)};
    const Printer out(sink_);
    out.bytes(header.data(), kHeaderBytes);
    out.word(kHeaderBytes + 8 + Printer::size_of(labels));
    out.named_arrays(labels);
  }

  void add(const Graph& graph) {
    if (!has_types_and_layouts(graph)) {
      fail({"Cannot write ", sink_.name(), ": a graph needs a relation, and each relation needs ",
            "two of the graph's node types and layouts in distinct formats."});
    }
    offsets_.push_back(sink_.position());
    extras_offsets_.push_back(std::ssize(extras_));
    Printer(sink_).graph(graph);
    Printer(extras_).extras(graph);
  }

  void finish() {
    if (std::ssize(offsets_) != num_graphs_) {
      fail({"Cannot write ", sink_.name(), ": it was to hold ", num_graphs_, " graphs, but ",
            std::ssize(offsets_), " came."});
    }
    const Printer out(sink_);
    const int64_t extras_start = sink_.position();
    out.bytes(extras_.data(), std::ssize(extras_));
    out.word(8 * (num_graphs_ + 1));
    const int64_t index_position = sink_.position();
    out.word(num_graphs_);
    out.bytes(offsets_.data(), 8 * num_graphs_);
    for (const int64_t offset : extras_offsets_) out.word(extras_start + offset);
    out.word(extras_start + std::ssize(extras_));
    sink_.finish(index_position);
  }

 private:
  Sink sink_;
  int64_t num_graphs_;
  std::vector<int64_t> offsets_;
  // DGL reads one graph straight after another, so these wait for the last.
  std::string extras_;
  std::vector<int64_t> extras_offsets_;
};

GraphWriter::GraphWriter(std::string_view path, int64_t num_graphs,
                         std::span<const NamedArray> labels)
    : state_(std::make_unique<State>(path, num_graphs, labels)) {}

GraphWriter::~GraphWriter() = default;

void GraphWriter::add(const Graph& graph) { state_->add(graph); }

void GraphWriter::finish() { state_->finish(); }

void write_tensors(std::string_view path, std::span<const NamedArray> tensors) {
  Sink sink(path);
  const Printer out(sink);
  out.word(kTensorFileMark);
  out.word(tensors.size());
  out.named_arrays(tensors);
  sink.finish(0);
}

}  // namespace edgewise::io
