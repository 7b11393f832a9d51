#include "edgewise/dgl_pickle.h"
#include "io/parser.h"

namespace edgewise::io {

class Reader::State {
 public:
  State(std::string_view path, Kind kind, Allocate allocate, int threads)
      : source_(path, threads), allocate_(std::move(allocate)) {
    const auto mark = records_.next<uint64_t>();
    if (mark != kGraphFileMark && mark != kTensorFileMark) {
      fail({path, " is not a DGL graph or tensor file, or its start is corrupt. ",
            "If torch.save or pickle wrote it, open it with torch.load or pickle.load."});
    }
    if (kind == Kind::kTensors) {
      if (mark != kTensorFileMark) fail({path, " holds graphs. Open it with load_graphs."});
      open_tensors();
      return;
    }
    if (mark != kGraphFileMark) fail({path, " holds tensors. Open it with load_tensors."});
    version_ = records_.next();
    if (version_ != 1 && version_ != 2) {
      fail({path, " is corrupt or too new: it claims version ", version_,
            " of DGL's format, of which 1 and 2 are known."});
    }
    records_.expect(version_, "the kind of graphs");
    if (version_ == 1) {
      open_v1();
    } else {
      open_v2();
    }
  }

  [[nodiscard]] int64_t num_graphs() const { return num_graphs_; }

  Graph graph(int64_t index) {
    if (index < 0 || index >= num_graphs_) {
      fail({"Graph ", index, " is out of range: ", source_.name(), " holds ", num_graphs_, "."});
    }
    // A record must fill the gap up to the next one, so no byte is read for two graphs.
    const bool is_last = index + 1 == num_graphs_;
    records_.select(entry(index_, index), is_last ? graphs_end_ : entry(index_, index + 1));
    arena_.clear();
    Parser parser(records_, arena_, allocate_);
    Parser::Parts parts = version_ == 1 ? parser.graph_v1() : parser.graph_v2();
    records_.expect_end();
    if (version_ == 2 && source_.has_addition()) {
      const int64_t at = num_graphs_ + index;
      extras_.select(entry(extras_index_, at), entry(extras_index_, at + 1));
      if (extras_.remaining() > 0) Parser(extras_, arena_, allocate_).extras(parts);
      extras_.expect_end();
    }
    validate(parts, arena_, source_.name(), index);
    return {parts.nodes, parts.relations, parts.num_src_types};
  }

  std::span<const NamedArray> tensors() {
    records_.select(tensors_begin_, tensors_end_);
    arena_.clear();
    const auto items = Parser(records_, arena_, allocate_).named_arrays();
    records_.expect_end();
    return items;
  }

 private:
  int64_t entry(Cursor& cursor, int64_t at) const {
    cursor.select(offsets_ + 8 * at, source_.size());
    return cursor.next();
  }

  void open_tensors() {
    const auto count = records_.next<uint64_t>();
    tensors_begin_ = records_.position();
    tensors_end_ = source_.size();
    records_.expect(count, "the number of tensors");
  }

  // The offsets, the numbers of nodes and the numbers of edges, then the labels and the graphs.
  void open_v1() {
    records_.select(kHeaderBytes, source_.size());
    num_graphs_ = records_.count(24);
    records_.expect(num_graphs_, "the length of the index");
    offsets_ = records_.position();
    graphs_end_ = source_.size();
    tensors_begin_ = offsets_ + 24 * (num_graphs_ + 1) - 8;
    tensors_end_ = num_graphs_ > 0 ? entry(index_, 0) : graphs_end_;
  }

  void open_v2() {
    num_graphs_ = records_.count(8);
    const int64_t position = source_.index_position();
    const int64_t words = source_.has_addition() ? 2 * num_graphs_ + 2 : num_graphs_ + 2;
    if (position != source_.size() - 8 * words) {
      corrupt(source_.name(), {"it does not end with the index of its graphs."});
    }
    index_.select(position, source_.size());
    index_.expect(num_graphs_, "the length of the index");
    offsets_ = index_.position();
    graphs_end_ = source_.has_addition() ? entry(extras_index_, num_graphs_) : position - 8;
    records_.select(kHeaderBytes, source_.size());
    tensors_end_ = records_.next();
    tensors_begin_ = records_.position();
  }

  Source source_;
  Allocate allocate_;
  Arena arena_;
  // One for each part of the file, so that none loses its block to another.
  Cursor records_{source_};
  Cursor extras_{source_};
  Cursor index_{source_};
  Cursor extras_index_{source_};
  int64_t version_ = 0;
  int64_t num_graphs_ = 0;
  int64_t offsets_ = 0;
  int64_t graphs_end_ = 0;
  int64_t tensors_begin_ = 0;
  int64_t tensors_end_ = 0;
};

Reader::Reader(std::string_view path, Kind kind, Allocate allocate, int threads)
    : state_(std::make_unique<State>(path, kind, std::move(allocate), threads)) {}

Reader::~Reader() = default;

int64_t Reader::num_graphs() const { return state_->num_graphs(); }

Graph Reader::graph(int64_t index) { return state_->graph(index); }

std::span<const NamedArray> Reader::tensors() { return state_->tensors(); }

PickledStructure read_pickled_structure(std::string_view bytes, int64_t version) {
  Cursor in("The pickled graph", bytes);
  Arena arena;
  const Allocate none;
  const Parser::Parts types = Parser(in, arena, none).types();
  PickledStructure structure{std::vector<int64_t>(types.nodes.size()),
                             std::vector<PickledStructure::Relation>(types.relations.size())};
  in.expect(types.nodes.size(), "the number of node types");
  for (int64_t& count : structure.node_counts) {
    count = in.next();
    if (count < 0) in.refuse({"a number of nodes is negative."});
  }
  if (version >= 2) in.next<char>();  // whether it was pinned
  for (std::size_t i = 0; i < types.relations.size(); ++i) {
    const auto code = in.next<std::int32_t>();
    if (code < 1 || code > 3) in.refuse({"a sparse format is unknown."});
    const auto format = static_cast<Format>(code - 1);
    in.next<char>();  // claims to be sorted
    if (format == Format::kCoo) in.next<char>();
    structure.relations[i] = {types.relations[i].src_type, types.relations[i].dst_type, format};
  }
  in.expect_end();
  return structure;
}

}  // namespace edgewise::io
