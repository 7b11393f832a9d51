#include "io/model_inputs.h"

#include <ATen/Functions.h>

#include <map>
#include <utility>

#include "graph/access.h"
#include "io/elements.h"
#include "runtime/fail.h"

namespace edgewise::detail {
namespace {

constexpr const char* kRunCaller = "ExportedModel::run";

/// The notes on one input of the program.
class InputNotes {
 public:
  InputNotes(const PackageNotes& notes, int index)
      : notes_(notes), prefix_(c10::str("edgewise.input.", index, '.')) {}

  [[nodiscard]] bool has(const std::string& key) const { return notes_.contains(prefix_ + key); }
  const std::string& operator[](const std::string& key) const { return notes_.at(prefix_ + key); }
  [[nodiscard]] int64_t number(const std::string& key) const { return std::stoll((*this)[key]); }

 private:
  const PackageNotes& notes_;
  std::string prefix_;
};

template <class Kind>
const Kind& argument_as(const ModelArgument& argument, const InputNotes& input, const char* kind) {
  const Kind* found = std::get_if<Kind>(&argument);
  if (found == nullptr) refuse(kRunCaller, "argument ", input["argument"], " must be ", kind, '.');
  return *found;
}

Tensor tensor_in(const ModelArgument& argument, const InputNotes& input) {
  if (!input.has("key")) return argument_as<Tensor>(argument, input, "a tensor");
  const auto& tensors = argument_as<NodeTensors>(argument, input, "a map of tensors");
  const auto found = tensors.find(input["key"]);
  if (found == tensors.end()) {
    refuse(kRunCaller, "argument ", input["argument"], " lacks the key '", input["key"], "'.");
  }
  return found->second;
}

const Graph& graph_in(const ModelArgument& argument, const InputNotes& input) {
  if (!input.has("key")) return argument_as<Graph>(argument, input, "a graph");
  const auto& graphs = argument_as<std::vector<Graph>>(argument, input, "a vector of graphs");
  if (std::ssize(graphs) != input.number("graphs")) {
    refuse(kRunCaller, "argument ", input["argument"], " must hold ", input["graphs"],
           " graphs, but holds ", graphs.size(), '.');
  }
  return graphs.at(input.number("key"));
}

/// Each of the model's types is looked up by name, so equal counts mean equal types.
void check_types(const Schema& schema, const InputNotes& input) {
  if (std::ssize(schema.ntypes()) == input.number("ntypes") &&
      std::ssize(schema.etypes()) == input.number("etypes") &&
      schema.is_block() == (input["kind"] == "block")) {
    return;
  }
  refuse(kRunCaller, "the model takes a ", input["kind"], " with the types ", input["types"],
         ", but got a ", schema.is_block() ? "block" : "graph", " with ", describe(schema.ntypes()),
         " and ", describe(schema.etypes()), '.');
}

Tensor batch_sizes(const std::vector<MembershipPtr>& members, TypeId type, int64_t total,
                   c10::Device device) {
  if (members.empty()) return at::full({1}, total, at::TensorOptions(device).dtype(at::kLong));
  if (members[type]->scattered().defined()) {
    refuse(kRunCaller, "the rows of this batch are mixed. Pass batch(unbatch(graph)).");
  }
  return members[type]->count_tensor();
}

Tensor feature_in(const Frame& frame, const InputNotes& input) {
  if (!frame.contains(input["feature"])) {
    refuse(kRunCaller, "the graph lacks the feature '", input["feature"], "' of the type '",
           input["type"], "', which the model's example had.");
  }
  return frame[input["feature"]];
}

Tensor part_of(const Graph& graph, const InputNotes& input) {
  const Topology& topology = GraphAccess::topology(graph);
  const Schema& schema = topology.schema();
  check_types(schema, input);
  const std::string& role = input["role"];
  if (input.has("srctype")) {
    const EdgeKey key(input["srctype"], input["type"], input["dsttype"]);
    const TypeId type = schema.edge_type(kRunCaller, key);
    if (role == "edata") return feature_in(graph.edata(key), input);
    if (role == "src") return graph.edges(key).first;
    if (role == "dst") return graph.edges(key).second;
    return batch_sizes(topology.members().edges, type, graph.num_edges(key), graph.device());
  }
  const Target side = input["side"] == "src" ? Target::kSrc : Target::kDst;
  const TypeId type = schema.is_block() ? schema.node_type(kRunCaller, input["type"], side)
                                        : schema.node_type(kRunCaller, input["type"]);
  const int64_t count = topology.node_counts()[type];
  if (role == "ndata") return feature_in(GraphAccess::node_frames(graph)[type], input);
  if (role == "nodes") return at::empty({count, 0}, at::TensorOptions(graph.device()));
  return batch_sizes(topology.members().nodes, type, count, graph.device());
}

/// The size that each symbol has in this call, and the input that showed it.
using KnownSizes = std::map<std::string, std::pair<int64_t, std::string>>;

void check_shape(const Tensor& tensor, const InputNotes& input, KnownSizes& known) {
  const auto require = [&](bool holds, const auto&... cause) {
    if (!holds) refuse(kRunCaller, input["name"], " has the shape ", tensor.sizes(), cause..., '.');
  };
  require(tensor.dim() == input.number("dims"), ", but needs ", input["dims"], " dimensions");
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    const std::string place = std::to_string(dim);
    const int64_t size = tensor.size(dim);
    const int64_t least = input.number("least." + place);
    const int64_t most = input.number("most." + place);
    require(size == least || least != most, ", but the model fixes dimension ", dim, " at ", least);
    require(size >= least, ", but dimension ", dim, " must be at least ", least);
    require(size <= most, ", but dimension ", dim, " must be at most ", most);
    if (!input.has("symbol." + place)) continue;
    const int64_t offset = input.number("offset." + place);
    const auto& [value, source] =
        known.try_emplace(input["symbol." + place], size - offset, input["name"]).first->second;
    require(size == value + offset, ", but dimension ", dim, " must be ", value + offset,
            " to match ", source);
  }
}

Tensor checked_input(const ModelArgument& argument, const InputNotes& input, KnownSizes& known) {
  const std::string& role = input["role"];
  const std::string& name = input["name"];
  Tensor tensor =
      role == "tensor" ? tensor_in(argument, input) : part_of(graph_in(argument, input), input);
  if (!tensor.defined()) refuse(kRunCaller, name, " is an undefined tensor.");
  const at::ScalarType dtype =
      scalar_type_named(input["dtype"]).value_or(at::ScalarType::Undefined);
  if (role != "tensor" && !input.has("feature")) tensor = tensor.to(dtype);
  if (tensor.scalar_type() != dtype) {
    refuse(kRunCaller, name, " is ", tensor.scalar_type(), ", but the model takes ", dtype, '.');
  }
  if (tensor.device().type() != c10::Device(input["device"]).type()) {
    refuse(kRunCaller, name, " is on ", tensor.device(), ", but the model was compiled for ",
           input["device"], '.');
  }
  check_shape(tensor, input, known);
  return tensor.detach().resolve_conj().resolve_neg().contiguous();
}

}  // namespace

std::vector<Tensor> model_inputs(const PackageNotes& notes,
                                 const std::vector<ModelArgument>& arguments) {
  if (const std::string& count = notes.at("edgewise.arguments");
      std::to_string(arguments.size()) != count) {
    refuse(kRunCaller, "the model takes ", count, " arguments, but got ", arguments.size(), '.');
  }
  std::vector<Tensor> inputs;
  KnownSizes known;
  for (int index = 0; InputNotes(notes, index).has("name"); ++index) {
    const InputNotes input(notes, index);
    inputs.push_back(checked_input(arguments.at(input.number("argument")), input, known));
  }
  return inputs;
}

}  // namespace edgewise::detail
