// The CPU reads a row's weights once, and must pick what `Row` does, which a GPU runs.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "edgewise/error.h"
#include "ops/picking.h"
#include "views.h"

namespace edgewise {
namespace {

constexpr int64_t kRows = 200;

/// Row i has i edges, whose ids are shuffled.
class Weighted : public testing::Test {
 protected:
  Weighted() {
    std::iota(seeds.begin(), seeds.end(), 0);
    std::partial_sum(seeds.begin(), seeds.end(), offsets.begin() + 1);
    edge_ids.resize(offsets.back());
    std::iota(edge_ids.begin(), edge_ids.end(), 0);
    std::ranges::shuffle(edge_ids, random);
    far.resize(edge_ids.size());
    for (int64_t row = 1; row < kRows; row += 7) {
      excluded.insert(excluded.end(), {row, edge_ids[offsets[row]]});
    }
  }

  Longs picked(Doubles& weights, int64_t fanout, Choice choice) {
    const Weights given{{weights.data(), std::ssize(weights) * 8, {}}, WeightType::kFloat64};
    const Adjacency csc{Format::kCsc, view(offsets), view(far), view(edge_ids), 1, kRows};
    const PickRule rule{fanout, choice, 5, given, {}, view(excluded, 2)};
    std::deque<Longs> made;
    pick_neighbors({{}, 3, nullptr, false, {}}, "test",
                   std::array{PickRequest{csc, view(seeds), rule}}, keeping_in(made));
    return made[1];
  }

  [[nodiscard]] Longs picked_by_rows(const Doubles& weights, int64_t fanout, Choice choice) const {
    Picker picker{{},
                  {true, WeightType::kFloat64, weights.data(), std::ssize(weights)},
                  fanout,
                  choice,
                  5,
                  {},
                  excluded.data(),
                  std::ssize(excluded) / 2};
    picker.graph.rows = {{offsets.data(), true}, kRows, offsets.back()};
    picker.graph.edge_ids = {edge_ids.data(), true};
    Longs all;
    for (const int64_t seed : seeds) {
      const Row row(picker, seed);
      Longs own(row.count());
      Longs ranks(own.size());
      row.pick(Random(picker.key, seed), std::ssize(own), own.data(), ranks.data());
      all.insert(all.end(), own.begin(), own.end());
    }
    return all;
  }

  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): the test must repeat
  Longs seeds = Longs(kRows);
  Longs offsets = Longs(kRows + 1);
  Longs edge_ids;
  Longs far;
  Longs excluded;
};

TEST_F(Weighted, PicksWhatRowsDo) {
  std::uniform_real_distribution<double> unit;
  // At the least scale, most runners tie because they never finish.
  for (const double scale : {1.0, 1e-320, 1e250}) {
    for (const double spread : {0, 3, 60}) {
      Doubles weights(edge_ids.size());
      for (double& weight : weights) {
        weight = unit(random) < 0.2 ? 0 : scale * std::exp(spread * unit(random));
      }
      for (const int64_t fanout : {-1, 1, 10, 70}) {
        for (const Choice choice : {Choice::kDistinct, Choice::kWithReplacement}) {
          EXPECT_TRUE(picked(weights, fanout, choice) == picked_by_rows(weights, fanout, choice))
              << "at scale " << scale << ", spread " << spread << " and fan-out " << fanout;
        }
      }
    }
  }
}

TEST_F(Weighted, RefusesABadWeightAtTheEndOfARow) {
  for (const double bad : {-1.0, double{NAN}, double{INFINITY}}) {
    Doubles weights(edge_ids.size(), 1);
    weights[edge_ids.back()] = bad;
    EXPECT_THROW(picked(weights, 2, Choice::kDistinct), Error);
  }
}

}  // namespace
}  // namespace edgewise
