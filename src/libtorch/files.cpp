// Tensors to and from the arrays of the core's reader and writer, which know the format.
#include "edgewise/torch/files.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <deque>

#include "access.h"
#include "edgewise/graph_file.h"
#include "elements.h"
#include "fail.h"

namespace edgewise {
namespace detail {
namespace {

/// Torch's names, in the order of io::Element. An older libtorch lacks some of the types.
constexpr std::array<std::string_view, 21> kElementNames{
    "Bool",          "Char",          "Short",           "Int",         "Long",
    "Byte",          "UInt16",        "UInt32",          "UInt64",      "Half",
    "BFloat16",      "Float",         "Double",          "ComplexHalf", "ComplexFloat",
    "ComplexDouble", "Float8_e4m3fn", "Float8_e4m3fnuz", "Float8_e5m2", "Float8_e5m2fnuz",
    "Float8_e8m0fnu"};

class GraphLoader {
 public:
  explicit GraphLoader(const std::string& path)
      : path_(path),
        reader_(
            path, io::Reader::Kind::kGraphs,
            [this](io::Element element, std::span<const int64_t> shape) {
              return allocate(element, shape);
            },
            at::get_num_threads()) {}

  [[nodiscard]] int64_t num_graphs() const { return reader_.num_graphs(); }

  std::map<std::string, Tensor> labels() {
    std::map<std::string, Tensor> found;
    for (const auto& [name, array] : reader_.tensors()) found[std::string(name)] = tensor(array);
    return found;
  }

  Graph graph(int64_t index) {
    const io::Graph stored = reader_.graph(index);
    const bool is_block = stored.num_src_types.has_value();
    if (stored.relations.size() != 1 || stored.nodes.size() != (is_block ? 2 : 1)) {
      refuse("load_graphs", "graph ", index, " of ", path_, " has ", stored.nodes.size(),
             " node types and ", stored.relations.size(),
             " edge types, but a Graph has one of each. Save dgl.to_homogeneous(g) from Python.");
    }
    const io::Relation& edges = stored.relations[0];
    const io::Rows& sources = stored.nodes[edges.src_type];
    const io::Rows& destinations = stored.nodes[edges.dst_type];
    Graph made = GraphAccess::make(relation(edges, sources.count, destinations.count), is_block);
    fill(made.srcdata(), sources);
    if (is_block) fill(made.dstdata(), destinations);
    fill(made.edata(), edges.edges);
    if (sources.batch_counts && tensor(*sources.batch_counts).numel() != 1) {
      if (is_block || !restore_batch(made, sources, edges.edges)) {
        refuse("load_graphs", "graph ", index, " of ", path_,
               " has batch sizes that do not describe separate graphs.");
      }
    }
    return made;
  }

 private:
  io::Memory allocate(io::Element element, std::span<const int64_t> shape) {
    const std::string_view name = kElementNames.at(static_cast<std::size_t>(element));
    const auto type = scalar_type_named(name);
    if (!type)
      refuse("load_graphs", path_, " holds ", name, " tensors, which this libtorch lacks.");
    held_.push_back(at::empty(at::IntArrayRef(shape.data(), shape.size()), *type));
    return {held_.back().data_ptr(), held_.size() - 1};
  }

  [[nodiscard]] Tensor tensor(const io::Array& array) const {
    return held_.at(array.memory.handle);
  }

  [[nodiscard]] RelationPtr relation(const io::Relation& edges, int64_t num_src,
                                     int64_t num_dst) const {
    const io::Layout& layout = edges.layouts[0];
    std::vector<Format> allowed;
    for (const Format format : kFormats) {
      if ((edges.allowed & io::bit_of(format)) != 0) allowed.push_back(format);
    }
    const Arrays arrays{tensor(layout.first), tensor(layout.second),
                        layout.edge_ids ? tensor(*layout.edge_ids) : Tensor()};
    return std::make_shared<Relation>(layout.format, arrays, num_src, num_dst, allowed);
  }

  void fill(Features& features, const io::Rows& rows) const {
    for (const auto& [name, array] : rows.features) features.set(std::string(name), tensor(array));
  }

  /// Returns whether each edge lies within the graph that the file gives it to.
  bool restore_batch(Graph& graph, const io::Rows& nodes, const io::Rows& edges) const {
    if (!nodes.batch_counts || !edges.batch_counts) return false;
    const auto owners = [&](const io::Array& counts, const std::optional<io::Array>& scattered) {
      return scattered ? tensor(*scattered) : at::repeat_interleave(tensor(counts));
    };
    const Tensor of_nodes = owners(*nodes.batch_counts, nodes.batch_owners);
    const Tensor of_edges = owners(*edges.batch_counts, edges.batch_owners);
    GraphAccess::set_members(graph, groups_of(of_nodes, tensor(*nodes.batch_counts).numel()));
    const auto [src, dst] = graph.edges();
    return of_nodes.index_select(0, src).equal(of_edges) &&
           of_nodes.index_select(0, dst).equal(of_edges);
  }

  std::string path_;
  std::vector<Tensor> held_;
  io::Reader reader_;
};

/// Describes tensors to the writer, and keeps alive all that the descriptions point to.
class FileArrays {
 public:
  template <class Map>
  std::span<const io::NamedArray> named(const Map& tensors) {
    auto& list = lists_.emplace_back();
    for (const auto& [name, values] : tensors) list.push_back({name, array(values, name)});
    return list;
  }

  void write(io::GraphWriter& writer, const Graph& graph) {
    const Relation& relation = *GraphAccess::relation(graph);
    const Arrays& stored = relation.stored();
    io::Layout layout{relation.layout(), array(stored.first), array(stored.second), {}};
    if (stored.edge_ids.defined()) layout.edge_ids = array(stored.edge_ids);

    std::vector<io::Rows> nodes{rows("_N", graph.num_src_nodes(), graph.srcdata())};
    if (graph.is_block()) nodes.push_back(rows("_N", graph.num_dst_nodes(), graph.dstdata()));
    const io::Rows edge_rows = rows("_E", graph.num_edges(), graph.edata());
    io::Relation edges{edge_rows, 0, std::ssize(nodes) - 1, {&layout, 1}, 0};
    for (const Format format : relation.allowed()) edges.allowed |= io::bit_of(format);
    if (const RelationPtr& members = GraphAccess::members(graph)) {
      describe_batch(nodes[0], *members, graph.idtype());
      describe_batch(edges.edges, *edge_groups(graph), graph.idtype());
    }
    writer.add({nodes, {&edges, 1}, graph.is_block() ? std::optional<int64_t>(1) : std::nullopt});
  }

 private:
  io::Array array(const Tensor& values, const std::string& name = "ids") {
    if (!values.defined() || values.layout() != at::kStrided) {
      refuse("save_graphs", '\'', name, "' must be a dense tensor.");
    }
    const std::string_view type = c10::toString(values.scalar_type());
    const auto* found = std::ranges::find(kElementNames, type);
    if (found == kElementNames.end()) {
      refuse("save_graphs", '\'', name, "' is ", type, ", which a graph file cannot hold.");
    }
    const Tensor& kept =
        kept_.emplace_back(values.detach().cpu().resolve_conj().resolve_neg().contiguous());
    return {{kept.data_ptr()},
            static_cast<io::Element>(found - kElementNames.begin()),
            {kept.sizes().data(), kept.sizes().size()}};
  }

  io::Rows rows(std::string_view type, int64_t count, const Features& features) {
    // The writer trusts the sizes, and a tensor can be resized after it was set.
    for (const auto& [name, values] : features) {
      if (values.size(0) != count) refuse("save_graphs", '\'', name, "' needs ", count, " rows.");
    }
    return {type, count, named(features), {}, {}};
  }

  void describe_batch(io::Rows& described, const Relation& groups, at::ScalarType idtype) {
    described.batch_counts = array(groups.degrees(Target::kDst).to(idtype));
    const Tensor owners = groups.arrays(Format::kCoo).second;
    if ((owners.diff() < 0).any().item<bool>()) described.batch_owners = array(owners.to(idtype));
  }

  std::vector<Tensor> kept_;
  std::deque<std::vector<io::NamedArray>> lists_;
};

}  // namespace
}  // namespace detail

GraphFile load_graphs(const std::string& path, const std::optional<std::vector<int64_t>>& indices) {
  detail::GraphLoader loader(path);
  GraphFile file;
  const int64_t count = indices ? std::ssize(*indices) : loader.num_graphs();
  for (int64_t i = 0; i < count; ++i)
    file.graphs.push_back(loader.graph(indices ? (*indices)[i] : i));
  file.labels = loader.labels();
  return file;
}

void save_graphs(const std::string& path, const std::vector<Graph>& graphs,
                 const std::map<std::string, at::Tensor>& labels) {
  detail::FileArrays label_arrays;
  io::GraphWriter writer(path, std::ssize(graphs), label_arrays.named(labels));
  for (const Graph& graph : graphs) detail::FileArrays().write(writer, graph);
  writer.finish();
}

}  // namespace edgewise
