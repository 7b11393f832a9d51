#include "edgewise/perceptron.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "cpu/kernels/activation.h"
#include "cpu/messages/dense_rows.h"

namespace edgewise {
namespace cpu {
namespace {

/// A checked layer. Whatever is absent or not wanted is null.
template <class T>
struct Layer {
  int64_t in;
  int64_t out;
  const T* weight;
  const T* bias;
  Activation activation;
  T* sums = nullptr;  // before the activation
  T* weight_grad = nullptr;
  T* bias_grad = nullptr;

  [[nodiscard]] bool is_activated() const { return activation.kind != Activation::Kind::kNone; }
};

/// A checked `Perceptron`.
template <class T>
struct Stack {
  DType dtype;
  int64_t rows;
  const T* x;
  std::vector<Layer<T>> layers;
  int64_t widest;
  /// What one row costs, in elements.
  int64_t row_cost = 0;

  /// `result` is the last layer's, or its gradient.
  Stack(const Checker& check, const Perceptron& network, const View& result)
      : dtype(result.dtype), rows(result.rows()), widest(network.x.width()) {
    check.require(!network.layers.empty(), "there is no layer.");
    int64_t width = network.x.width();
    x = static_cast<const T*>(check.matrix("x", network.x, dtype, rows, width));
    for (const PerceptronLayer& layer : network.layers) {
      const int64_t out = layer.weight.rows();
      check.require(width > 0 && out > 0, "the weights are empty.");
      layers.push_back(
          {width, out, static_cast<T*>(check.matrix("weight", layer.weight, dtype, out, width)),
           static_cast<T*>(check.matrix("bias", layer.bias, dtype, out, 1)), layer.activation});
      row_cost += width + out + (width * out / kProductsPerElement);
      widest = std::max(widest, out);
      width = out;
    }
    check.matrix("the result", result, dtype, rows, width);
    if (network.hidden) share_out(check, *network.hidden);
  }

  void share_out(const Checker& check, const View& hidden) {
    const std::span kept(layers.data(), layers.size() - (layers.back().is_activated() ? 0 : 1));
    int64_t width = 0;
    for (const Layer<T>& layer : kept) width += layer.out;
    T* free = static_cast<T*>(check.matrix("hidden", hidden, dtype, rows, width));
    advise_huge_pages(free, rows * width * sizeof(T));
    for (Layer<T>& layer : kept) layer.sums = std::exchange(free, free + (rows * layer.out));
  }

  void activate_rows(const Layer<T>& layer, int64_t count, const T* sums, const T* grad,
                     T* out) const {
    with_isa([](auto isa) { return &activate<isa.value>; })(
        {dtype, layer.activation, count * layer.out, sums, grad, out});
  }
};

/// Room for a chunk of rows in a layer and in the next one. The products fetch as far again after
/// their rows, where no other thread's memory may lie.
template <class T>
class Chunks {
 public:
  explicit Chunks(int64_t widest)
      : size_(kChunkRows * padded<T>(widest)),
        memory_(std::make_unique_for_overwrite<Line[]>(lines_for(3 * size_ * int64_t{sizeof(T)}))) {
  }

  T* of_layer(std::size_t index) {
    return reinterpret_cast<T*>(memory_.get()) + (index % 2 * size_);
  }

 private:
  int64_t size_;
  std::unique_ptr<Line[]> memory_;
};

template <class T>
void apply_layers(const Context& context, const Stack<T>& stack, T* out) {
  std::vector<Strips<T>> weights;
  weights.reserve(stack.layers.size());
  for (const Layer<T>& layer : stack.layers) {
    weights.emplace_back(Strips<T>::of_weight(layer.out)).assign_transposed(layer.weight, layer.in);
  }
  for_ranges(context, stack.rows, stack.row_cost, [&](Range range) {
    Chunks<T> chunks(stack.widest);
    for (int64_t first = range.begin; first < range.end; first += kChunkRows) {
      const int64_t count = std::min(kChunkRows, range.end - first);
      const T* values = stack.x + (first * stack.layers.front().in);
      for (std::size_t i = 0; i < stack.layers.size(); ++i) {
        const Layer<T>& layer = stack.layers[i];
        const bool is_last = i + 1 == stack.layers.size();
        T* result = is_last ? out + (first * layer.out) : chunks.of_layer(i);
        T* sums = layer.sums == nullptr ? result : layer.sums + (first * layer.out);
        multiply_chunk(values, count, weights[i], {layer.bias}, sums);
        if (layer.is_activated()) stack.activate_rows(layer, count, sums, nullptr, result);
        values = layer.is_activated() ? result : sums;
      }
    }
  });
}

/// The backward pass over one part of the rows.
template <class T>
class Backward {
 public:
  Backward(const Stack<T>& stack, const std::vector<Strips<T>>& weights, T* x_grad)
      : stack_(stack),
        weights_(weights),
        x_grad_(x_grad),
        grads_(stack.widest),
        inputs_(stack.widest) {
    for (const Layer<T>& layer : stack.layers) {
      sums_.emplace_back(layer.weight_grad == nullptr ? 0 : layer.out * layer.in);
      sums_.emplace_back(layer.bias_grad == nullptr ? 0 : layer.out);
      input_strips_.push_back(Strips<T>::of_chunks(layer.in));
      grad_strips_.push_back(Strips<T>::of_chunks(layer.out));
    }
  }

  /// For the weight and the bias of each layer. Also writes these rows of the gradient of x.
  PartialSums<T> of_rows(const T* grad, Range rows) && {
    for (int64_t first = rows.begin; first < rows.end; first += kChunkRows) {
      const Range chunk{first, std::min(first + kChunkRows, rows.end)};
      const T* own = grad + (first * stack_.layers.back().out);
      for (std::size_t i = stack_.layers.size(); i-- > 0;) own = step_back(i, own, chunk);
    }
    return std::move(sums_);
  }

 private:
  /// From the gradient of a chunk of a layer's result, to that of its input.
  const T* step_back(std::size_t index, const T* grad, Range chunk) {
    const Layer<T>& layer = stack_.layers[index];
    const int64_t count = chunk.end - chunk.begin;
    if (layer.is_activated()) {
      T* before = grads_.of_layer(index + 1);
      stack_.activate_rows(layer, count, layer.sums + (chunk.begin * layer.out), grad, before);
      grad = before;
    }
    const Strips<T>& strips = grad_strips_[index].assign(grad, count);
    if (layer.weight_grad != nullptr) {
      add_weight_gradient(strips, input_strips_[index].assign(input_of(index, chunk), count),
                          sums_[2 * index].data());
    }
    if (layer.bias_grad != nullptr) add_bias_gradient(strips, sums_[(2 * index) + 1].data());
    if (index == 0 && x_grad_ == nullptr) return nullptr;
    T* result = index == 0 ? x_grad_ + (chunk.begin * layer.in) : grads_.of_layer(index);
    multiply_chunk(grad, count, weights_[index], {}, result);
    return result;
  }

  /// A chunk of what a layer was given. Activating it again costs less than having stored it.
  const T* input_of(std::size_t index, Range chunk) {
    const int64_t start = chunk.begin * stack_.layers[index].in;
    if (index == 0) return stack_.x + start;
    const Layer<T>& earlier = stack_.layers[index - 1];
    if (!earlier.is_activated()) return earlier.sums + start;
    T* input = inputs_.of_layer(index);
    stack_.activate_rows(earlier, chunk.end - chunk.begin, earlier.sums + start, nullptr, input);
    return input;
  }

  const Stack<T>& stack_;
  const std::vector<Strips<T>>& weights_;
  T* x_grad_;
  Chunks<T> grads_;
  Chunks<T> inputs_;
  std::vector<Strips<T>> input_strips_;
  std::vector<Strips<T>> grad_strips_;
  PartialSums<T> sums_;
};

template <class T>
void find_gradients(const Context& context, const Stack<T>& stack, const T* grad, T* x_grad) {
  std::vector<Strips<T>> weights;
  weights.reserve(stack.layers.size());
  std::vector<T*> totals;
  for (const Layer<T>& layer : stack.layers) {
    weights.emplace_back(Strips<T>::of_weight(layer.in)).assign(layer.weight, layer.out);
    totals.insert(totals.end(), {layer.weight_grad, layer.bias_grad});
  }
  sum_in_parts(context, stack.rows, 2 * stack.row_cost, totals,
               [&](Range rows) { return Backward<T>(stack, weights, x_grad).of_rows(grad, rows); });
}

}  // namespace
}  // namespace cpu

bool fits_perceptron(const Perceptron& network) {
  const View& x = network.x;
  const auto is_like_x = [&](const View& view, int ndim) {
    return view.dtype == x.dtype && !view.device.is_cuda() && view.ndim == ndim &&
           view.data != nullptr && view.rows() * view.width() > 0;
  };
  if (!is_like_x(x, 2) || !cpu::is_wide_float(x.dtype)) return false;
  int64_t width = x.width();
  for (const auto& [weight, bias, activation] : network.layers) {
    if (!is_like_x(weight, 2) || weight.width() != width) return false;
    if (bias && (!is_like_x(*bias, 1) || bias->rows() != weight.rows())) return false;
    width = weight.rows();
  }
  return true;
}

void perceptron(const Context& context, const Perceptron& network, const View& out) {
  const Checker check{"perceptron", context};
  cpu::with_wide_float(cpu::type_of_rows(check, out), [&]<class T>(T) {
    const cpu::Stack<T> stack(check, network, out);
    advise_huge_pages(out.data, out.rows() * out.width() * sizeof(T));
    cpu::apply_layers(context, stack, static_cast<T*>(out.data));
  });
}

void perceptron_gradients(const Context& context, const Perceptron& network, const View& grad,
                          std::span<const LayerGradients> layers,
                          const std::optional<View>& x_grad) {
  const Checker check{"perceptron_gradients", context};
  check.require(network.hidden.has_value(), "the hidden values are missing.");
  check.require(layers.size() == network.layers.size(), "each layer needs its gradients.");
  cpu::with_wide_float(cpu::type_of_rows(check, grad), [&]<class T>(T) {
    cpu::Stack<T> stack(check, network, grad);
    const auto matrix = [&](const std::optional<View>& view, int64_t rows, int64_t width) {
      return static_cast<T*>(check.matrix("a gradient", view, stack.dtype, rows, width));
    };
    for (std::size_t i = 0; i < layers.size(); ++i) {
      cpu::Layer<T>& layer = stack.layers[i];
      layer.weight_grad = matrix(layers[i].weight, layer.out, layer.in);
      layer.bias_grad = matrix(layers[i].bias, layer.out, 1);
    }
    T* of_x = matrix(x_grad, stack.rows, network.x.width());
    advise_huge_pages(of_x, stack.rows * network.x.width() * sizeof(T));
    cpu::find_gradients(context, stack, static_cast<const T*>(grad.data), of_x);
  });
}

}  // namespace edgewise
