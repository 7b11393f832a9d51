// The ops on dense rows, at widths that end inside a vector and on enough rows to be split.
// Their numbers are small integers, which add up exactly in any order.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <random>

#include "edgewise/mean_layer.h"
#include "edgewise/perceptron.h"
#include "edgewise/spmm.h"
#include "views.h"

namespace edgewise {
namespace {

using std::int64_t;

constexpr int64_t kRows = 3001;
constexpr int64_t kIn = 19;
constexpr int64_t kHidden = 53;
constexpr int64_t kOut = 5;

Floats integers(int64_t count) {
  std::mt19937 random(count);
  Floats values(count);
  for (float& value : values) value = static_cast<float>(random() % 3) - 1;
  return values;
}

/// `a` of so many `rows` times `b`, either of which may be taken as transposed.
Floats product(const Floats& a, bool turns_a, const Floats& b, bool turns_b, int64_t rows) {
  const int64_t depth = std::ssize(a) / rows;
  const int64_t columns = std::ssize(b) / depth;
  Floats out(rows * columns);
  for (int64_t at = 0; at < std::ssize(out); ++at) {
    const int64_t i = at / columns;
    const int64_t j = at % columns;
    for (int64_t k = 0; k < depth; ++k) {
      out[at] += a[turns_a ? (k * rows) + i : (i * depth) + k] *
                 b[turns_b ? (j * depth) + k : (k * columns) + j];
    }
  }
  return out;
}

class Dense : public testing::TestWithParam<int> {
 protected:
  Context context{{}, GetParam(), nullptr, false, {}};
};

TEST_P(Dense, LinearOnSeveralStripsOfColumns) {
  constexpr int64_t kCount = 203;
  for (const auto& [in, width] : {std::pair{150, 131}, {128, 192}, {65, 64}}) {
    Floats x = integers(kCount * in);
    Floats weight = integers(int64_t{width} * in);
    Floats grad = integers(kCount * width);
    Floats out(grad.size());
    const LinearTerm term{view(x, in), view(weight, in)};
    linear(context, {&term, 1}, {}, view(out, width));
    EXPECT_EQ(out, product(x, false, weight, true, kCount));

    std::array found{x, weight, Floats(width)};
    const TermGradients wanted{term.x, term.weight, view(found[0], in), view(found[1], in)};
    linear_gradients(context, view(grad, width), {&wanted, 1}, view(found[2]));
    EXPECT_EQ(found[0], product(grad, false, weight, false, kCount));
    EXPECT_EQ(found[1], product(grad, true, x, false, width));
    EXPECT_EQ(found[2], product(Floats(kCount, 1), false, grad, false, 1));
  }
}

TEST_P(Dense, PerceptronAndItsGradients) {
  Floats x = integers(kRows * kIn);
  Floats first = integers(kHidden * kIn);
  Floats second = integers(kOut * kHidden);
  Floats bias = integers(kHidden);
  Floats grad = integers(kRows * kOut);

  Floats active = product(x, false, first, true, kRows);
  Floats before = product(grad, false, second, false, kRows);
  for (int64_t at = 0; at < std::ssize(active); ++at) {
    active[at] = std::max(active[at] + bias[at % kHidden], 0.0F);
    if (active[at] == 0) before[at] = 0;
  }

  Floats hidden(kRows * kHidden);
  const Perceptron network{
      view(x, kIn),
      {{view(first, kIn), view(bias), {Activation::Kind::kRelu}}, {view(second, kHidden), {}, {}}},
      view(hidden, kHidden)};
  Floats out(grad.size());
  perceptron(context, network, view(out, kOut));
  EXPECT_EQ(out, product(active, false, second, true, kRows));

  std::array found{x, first, bias, second};
  const std::array<LayerGradients, 2> layers{
      {{view(found[1], kIn), view(found[2])}, {view(found[3], kHidden), {}}}};
  perceptron_gradients(context, network, view(grad, kOut), layers, view(found[0], kIn));
  EXPECT_EQ(found[0], product(before, false, first, false, kRows));
  EXPECT_EQ(found[1], product(before, true, x, false, kHidden));
  EXPECT_EQ(found[2], product(Floats(kRows, 1), false, before, false, 1));
  EXPECT_EQ(found[3], product(grad, true, active, false, kOut));
}

/// Each destination has one edge, from the source that is so many rows further on.
constexpr int64_t kShift = 7;

Floats plus(Floats a, const Floats& b) {
  std::ranges::transform(b, a, a.begin(), std::plus{});
  return a;
}

TEST_P(Dense, MeanLayerAndItsGradients) {
  Ints sources(kRows);
  Ints destinations(kRows);
  std::iota(sources.begin(), sources.end(), kShift);
  std::iota(destinations.begin(), destinations.end(), 0);
  const Adjacency edges{Format::kCoo, view(sources), view(destinations), {}, kRows + kShift, kRows};
  Floats x = integers(edges.num_src * kIn);
  Floats weight = integers(kOut * kIn);
  Floats grad = integers(kRows * kOut);
  const Floats near(x.begin(), x.end() - (kShift * kIn));
  const Floats far(x.begin() + (kShift * kIn), x.end());
  const auto matrix = [](Floats& values, int64_t width) {
    return View{values.data(), DType::kFloat32, {}, 2, {std::ssize(values) / width, width}};
  };

  Floats mean(far.size());
  Floats out(grad.size());
  const LinearTerm map{matrix(x, kIn), matrix(weight, kIn)};
  const std::array<MeanTerm, 2> terms{{{edges, map, matrix(mean, kIn)}, {edges, map, {}}}};
  mean_layer(context, map, {}, terms, matrix(out, kOut));
  EXPECT_EQ(mean, far);
  EXPECT_EQ(out, product(plus(near, plus(far, far)), false, weight, true, kRows));

  const Floats to_near = product(grad, false, weight, false, kRows);
  Floats to_far(kShift * kIn);
  to_far.insert(to_far.end(), to_near.begin(), to_near.end());
  std::array x_grads{x, x};
  std::array weight_grads{weight, weight, weight};
  const auto wanted = [&](const View& rows, int x_grad, int weight_grad) {
    return TermGradients{rows, map.weight, matrix(x_grads.at(x_grad), kIn),
                         matrix(weight_grads.at(weight_grad), kIn)};
  };
  const std::array<MeanTermGradients, 2> found{
      {{edges, wanted(matrix(mean, kIn), 0, 1), false}, {edges, wanted(map.x, 1, 2), true}}};
  mean_layer_gradients(context, matrix(grad, kOut), wanted(map.x, 0, 0), found, {});
  EXPECT_EQ(x_grads, (std::array{plus(to_far, to_near), to_far}));
  const Floats of_far = product(grad, true, far, false, kOut);
  EXPECT_EQ(weight_grads, (std::array{product(grad, true, near, false, kOut), of_far, of_far}));
}

TEST_P(Dense, ScatterToWinnersOfWideRows) {
  constexpr int64_t kWidth = 201;
  Floats values = integers(kRows * kWidth);
  // Threads add to the smaller result in strips, and to the larger in place.
  for (const int64_t out_rows : {kRows, 3 * kRows}) {
    Ints winners(values.size());
    Floats want(out_rows * kWidth);
    for (int64_t at = 0; at < std::ssize(values); ++at) {
      winners[at] = static_cast<std::int32_t>((at * 7919 % (out_rows + 1)) - 1);
      if (winners[at] >= 0) want[(winners[at] * kWidth) + (at % kWidth)] += values[at];
    }
    Floats sums(want.size(), 1);
    scatter_winners(context, view(values, kWidth), view(winners, kWidth), {}, view(sums, kWidth));
    EXPECT_EQ(sums, want);
  }
}

INSTANTIATE_TEST_SUITE_P(Threads, Dense, testing::Values(1, 4));

}  // namespace
}  // namespace edgewise
