// The ops under torch's dispatcher, where AOTInductor's and TorchScript's programs look for them.
#include "edgewise/torch/library.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <deque>
#include <string_view>

#include "autograd/primitives.h"
#include "edgewise/op_schemas.h"
#include "graph/ids.h"
#include "nn/layers.h"
#include "ops/points.h"
#include "runtime/fail.h"

namespace edgewise {
namespace detail {
namespace {

// A model's own graph, and one more such as that of its readout.
constexpr std::size_t kRememberedRelations = 2;

bool same_ids(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() == b.defined();
  return a.dtype() == b.dtype() && a.device() == b.device() && a.equal(b);
}

/// Each op of a model gets the graph as tensors again, and must not sort its edges again. They are
/// compared by value: a server writes the next graph into the same memory, and nothing records
/// that.
RelationPtr remembered_relation(const char* op, Format layout, const Arrays& given, int64_t num_src,
                                int64_t num_dst) {
  static std::mutex mutex;
  // Never destroyed: a GPU's allocator may be gone by the time that static objects are.
  static auto& recent = *new std::deque<RelationPtr>;
  std::unique_lock lock(mutex);
  const std::deque<RelationPtr> candidates = recent;
  lock.unlock();
  const auto is_given = [&](const RelationPtr& known) {
    const Arrays& own = known->stored();
    return known->layout() == layout && known->count(Target::kSrc) == num_src &&
           known->count(Target::kDst) == num_dst && same_ids(own.first, given.first) &&
           same_ids(own.second, given.second) && same_ids(own.edge_ids, given.edge_ids);
  };
  const auto found = std::ranges::find_if(candidates, is_given);
  RelationPtr made =
      found != candidates.end() ? *found : checked_relation(op, layout, given, num_src, num_dst);
  lock.lock();
  std::erase(recent, made);
  recent.push_front(made);
  if (recent.size() > kRememberedRelations) recent.pop_back();
  return made;
}

/// Reads an op's arguments in order. Within braces, C++ evaluates such calls from left to right.
class OpArguments {
 public:
  OpArguments(const char* op, at::ArrayRef<c10::IValue> values) : op_(op), values_(values) {
    const Format layout = format();
    const Arrays arrays{tensor(), tensor(), tensor()};
    const int64_t num_src = next().toInt();
    relation = remembered_relation(op, layout, arrays, num_src, next().toInt());
  }

  const c10::IValue& next() { return values_.at(position_++); }

  Tensor tensor() {
    const c10::IValue& value = next();
    return value.isNone() ? Tensor() : value.toTensor();
  }

  Format format() { return static_cast<Format>(choice({"coo", "csr", "csc"})); }
  Target target() { return static_cast<Target>(choice({"u", "e", "v"})); }
  Target side() { return choice({"u", "v"}) == 0 ? Target::kSrc : Target::kDst; }

  Terms terms() {
    Terms read{{tensor()}, {}, {tensor()}};
    read.combine = static_cast<Combine>(choice({"copy", "add", "sub", "mul", "div", "dot"}));
    read.lhs.target = target();
    read.rhs.target = target();
    return read;
  }

  std::pair<Tensors, AttentionSettings> attention() {
    Tensors inputs(kSeed + 1);
    for (Tensor& input : inputs) input = tensor();
    return {inputs,
            {static_cast<Score>(choice({"additive", "gatv2", "dot"})), next().toDouble(),
             next().toDouble(), next().toBool()}};
  }

  std::size_t choice(std::initializer_list<std::string_view> names) {
    const std::string& given = next().toStringRef();
    const auto* found = std::ranges::find(names, given);
    if (found == names.end()) refuse(op_, '\'', given, "' is not among the choices.");
    return found - names.begin();
  }

  RelationPtr relation;

 private:
  const char* op_;
  at::ArrayRef<c10::IValue> values_;
  std::size_t position_ = 0;
};

Tensors spmm_op(OpArguments& in) {
  const Terms terms = in.terms();
  const Reduce reduce = in.choice({"sum", "mean"}) == 0 ? Reduce::kSum : Reduce::kMean;
  return {sum_messages(in.relation, terms, reduce, in.side())};
}

Tensors sddmm_op(OpArguments& in) { return {edge_messages(in.relation, in.terms())}; }

Tensors spmm_extreme_op(OpArguments& in) {
  const Terms terms = in.terms();
  const Reduce reduce = in.choice({"max", "min"}) == 0 ? Reduce::kMax : Reduce::kMin;
  const Target onto = in.side();
  // A program's winners have the type of its ids. AOTInductor before torch 2.12 names another.
  std::optional<at::ScalarType> winner_type;
  if (!in.next().isNone()) winner_type = in.relation->stored().first.scalar_type();
  return extreme_messages(in.relation, terms, reduce, onto, winner_type);
}

Tensors scatter_winners_op(OpArguments& in) {
  const Tensors given{in.tensor(), in.tensor()};
  return {scatter_to_winners(given[0], given[1], in.next().toIntVector())};
}

Tensors edge_softmax_op(OpArguments& in) {
  const Tensor scores = in.tensor();
  return {softmax_over_edges(in.relation, scores, in.side())};
}

Tensors edge_softmax_backward_op(OpArguments& in) {
  const Tensors given{in.tensor(), in.tensor()};
  return {softmax_gradient(in.relation, given[0], given[1], in.side())};
}

Tensors aggregate_op(OpArguments& in) {
  const Tensors given{in.tensor(), in.tensor(), in.tensor()};
  return {normalised_sum(in.relation, given[0], given[1], given[2],
                         {in.next().toDouble(), in.next().toDouble(), in.side()})};
}

Tensors attention_op(OpArguments& in) {
  const auto [inputs, settings] = in.attention();
  return fused_attention(in.relation, inputs, settings);
}

Tensors attention_backward_op(OpArguments& in) {
  const auto [inputs, settings] = in.attention();
  const std::array given{in.tensor(), in.tensor(), in.tensor()};
  Tensors found =
      fused_attention_gradients(*in.relation, inputs, settings, given, in.next().toBool());
  for (Tensor& gradient : found) {
    if (!gradient.defined()) gradient = inputs[kQuery].new_empty({0});
  }
  return found;
}

template <auto product>
Tensors block_product_op(OpArguments& in) {
  const Tensors given{in.tensor(), in.tensor()};
  return {product(in.relation, given[0], given[1])};
}

/// A whole matrix is one block.
template <auto product>
Tensors typed_product_op(OpArguments& in) {
  const Tensors given{in.tensor().unsqueeze(1), in.tensor().unsqueeze(1)};
  return {product(in.relation, given[0], given[1]).squeeze(1)};
}

// These return copies, because a compiler may reuse an op's output for something else.

Tensors convert_op(OpArguments& in) {
  const Format format = in.format();
  const Arrays arrays = in.relation->arrays(format);
  const int64_t count = format == Format::kCoo ? 0 : arrays.second.size(0);
  return {arrays.first.clone(), arrays.second.clone(),
          arrays.edge_ids.defined() ? arrays.edge_ids.clone()
                                    : at::arange(count, in.relation->id_options())};
}

Tensors degrees_op(OpArguments& in) { return {in.relation->degrees(in.side()).clone()}; }

Tensors require_in_edges_op(OpArguments& in) {
  if (!in.relation->reaches_all()) throw Error(in.next().toStringRef().c_str());
  return {at::zeros({}, in.relation->id_options().dtype(at::kBool))};
}

Tensor linear_op(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& addend) {
  return linear_map(x, weight, addend.value_or(Tensor()));
}

using OpBody = Tensors (*)(OpArguments&);

class OpKernel : public c10::OperatorKernel {
 public:
  OpKernel(const char* name, OpBody body) : name_(name), body_(body) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const std::size_t count = op.schema().arguments().size();
    OpArguments arguments(name_, torch::jit::last(*stack, count));
    const Tensors results = body_(arguments);
    torch::jit::drop(*stack, count);
    stack->insert(stack->end(), results.begin(), results.end());
  }

 private:
  const char* name_;
  OpBody body_;
};

}  // namespace
}  // namespace detail

void define_ops(torch::Library& library) {
  using namespace detail;
  const auto define = [&](const char* name, OpBody body) {
    library.def(op_schema(name));
    // The bodies record their own derivatives.
    library.impl(name, c10::DispatchKey::CompositeImplicitAutograd,
                 torch::CppFunction::makeFromBoxedFunctor(std::make_unique<OpKernel>(name, body)));
  };
  define("spmm", spmm_op);
  define("sddmm", sddmm_op);
  define("spmm_extreme", spmm_extreme_op);
  define("scatter_winners", scatter_winners_op);
  define("edge_softmax", edge_softmax_op);
  define("edge_softmax_backward", edge_softmax_backward_op);
  define("aggregate", aggregate_op);
  define("attention", attention_op);
  define("attention_backward", attention_backward_op);
  define("typed_mm", typed_product_op<block_mm>);
  define("typed_outer", typed_product_op<block_outer>);
  define("block_mm", block_product_op<block_mm>);
  define("block_outer", block_product_op<block_outer>);
  define("convert", convert_op);
  define("degrees", degrees_op);
  define("require_in_edges", require_in_edges_op);
  library.def(op_schema("linear"))
      .impl("linear", c10::DispatchKey::CompositeImplicitAutograd, &linear_op);
  define_point_ops(library);
}

}  // namespace edgewise

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): this is how torch registers ops
TORCH_LIBRARY_FRAGMENT(edgewise, library) {
  // Python, or another library in this process, may have defined them already.
  if (!c10::Dispatcher::singleton().findSchema({"edgewise::spmm", ""}))
    edgewise::define_ops(library);
}

/// The CMake target makes the linker ask for this. A program that only loads a model names nothing
/// else in this file.
extern "C" void edgewise_keep_ops() {}
