#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "edgewise/context.h"
#include "edgewise/view.h"

// A stack of linear maps and activations on each row. A few rows at a time go through all of it,
// while they are cached. It runs on the CPU alone, in float32 and float64. Results do not depend
// on the number of threads.
namespace edgewise {

struct Activation {
  enum class Kind : std::uint8_t { kNone, kRelu, kLeakyRelu, kSilu };

  Kind kind = Kind::kNone;
  /// Of a leaky ReLU, below zero.
  double slope = 0;
};

/// `activation(x @ transpose(weight) + bias)`. `weight` is (out, in).
struct PerceptronLayer {
  View weight;
  std::optional<View> bias;
  Activation activation;
};

/// The layers, and the rows that they are applied to.
struct Perceptron {
  View x;
  std::vector<PerceptronLayer> layers;
  /// Where `perceptron` leaves the layers' values before their activations, for the gradients. It
  /// has the rows of `x`, and the columns of all layers but a last one without an activation.
  std::optional<View> hidden;
};

/// Whether `perceptron` takes these operands. It beats torch at the sizes that `suits_linear`.
bool fits_perceptron(const Perceptron& network);

void perceptron(const Context& context, const Perceptron& network, const View& out);

/// The gradients that are wanted of one layer.
struct LayerGradients {
  std::optional<View> weight;
  std::optional<View> bias;
};

/// The gradients of `perceptron`, which must have filled `network.hidden`.
void perceptron_gradients(const Context& context, const Perceptron& network, const View& grad,
                          std::span<const LayerGradients> layers,
                          const std::optional<View>& x_grad);

}  // namespace edgewise
