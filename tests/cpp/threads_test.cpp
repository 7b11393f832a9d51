// Every parallel loop, on enough work to be split. scripts/check-core runs these under the
// sanitizers, and on other processors.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <deque>
#include <numeric>
#include <random>
#include <string>
#include <tuple>

#include "edgewise/attention.h"
#include "edgewise/blocks.h"
#include "edgewise/convert.h"
#include "edgewise/edge_lists.h"
#include "edgewise/edge_softmax.h"
#include "edgewise/error.h"
#include "edgewise/find_edges.h"
#include "edgewise/gather.h"
#include "edgewise/graph_file.h"
#include "edgewise/interleave.h"
#include "edgewise/labor.h"
#include "edgewise/locality.h"
#include "edgewise/neighbors.h"
#include "edgewise/points.h"
#include "edgewise/sddmm.h"
#include "edgewise/sparse_product.h"
#include "edgewise/spmm.h"
#include "edgewise/traversal.h"
#include "edgewise/typed_product.h"
#include "edgewise/walks.h"
#include "views.h"

namespace edgewise {
namespace {

using std::int64_t;

constexpr int64_t kNodes = 5000;
constexpr int64_t kEdges = 80000;
constexpr int64_t kHeads = 3;
constexpr int64_t kSize = 7;
constexpr int64_t kWidth = kHeads * kSize;

Context with_threads(int threads) { return {{}, threads, nullptr, false, {}}; }

/// Returns what `run(context)` gives, which must not depend on the number of threads.
template <class Run>
auto threaded(const Run& run) {
  auto alone = run(with_threads(1));
  EXPECT_TRUE(alone == run(with_threads(4)));
  return alone;
}

void expect_near(const Floats& got, const Doubles& want) {
  ASSERT_EQ(got.size(), want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    ASSERT_NEAR(got[i], want[i], 1e-4 * (1 + std::abs(want[i]))) << "at " << i;
  }
}

struct Compressed {
  Longs indptr = Longs(kNodes + 1);
  Longs indices = Longs(kEdges);
  Longs edge_ids = Longs(kEdges);

  Adjacency as(Format format) {
    return {format, view(indptr), view(indices), view(edge_ids), kNodes, kNodes};
  }
  bool operator==(const Compressed&) const = default;
};

/// A random graph whose low nodes are hubs.
struct Skewed : testing::TestWithParam<Isa> {
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): the test must repeat
  Longs src = Longs(kEdges);
  Longs dst = Longs(kEdges);
  Longs nodes = Longs(kNodes);
  Compressed by_dst;
  Compressed by_src;
  Adjacency coo{Format::kCoo, view(src), view(dst), {}, kNodes, kNodes};
  Adjacency csc = by_dst.as(Format::kCsc);
  Adjacency csr = by_src.as(Format::kCsr);
  Floats x = floats(kNodes * kWidth);
  Floats w = floats(kEdges * kHeads);

  Skewed() {
    std::ranges::generate(src, [&] { return random() % kNodes; });
    std::ranges::generate(dst, [&] { return random() % (1 + (random() % kNodes)); });
    std::iota(nodes.begin(), nodes.end(), 0);
    compress({}, coo, csc);
    compress({}, coo, csr);
  }

  Floats floats(int64_t count) {
    Floats values(count);
    std::ranges::generate(values, [&] { return static_cast<float>(random() % 1024) / 512 - 1; });
    return values;
  }

  /// The sum into each node of `weights` times the sources' `x`, for each head.
  template <class Weights>
  Doubles weighted_sum(const Weights& weights) {
    Doubles sums(x.size());
    for (int64_t edge = 0; edge < kEdges; ++edge) {
      for (int64_t i = 0; i < kWidth; ++i) {
        sums[dst[edge] * kWidth + i] +=
            x[src[edge] * kWidth + i] * weights[edge * kHeads + i / kSize];
      }
    }
    return sums;
  }

  /// For each edge and head, the dot product of `x` at both ends.
  Doubles dots() {
    Doubles sums(w.size());
    for (int64_t edge = 0; edge < kEdges; ++edge) {
      for (int64_t i = 0; i < kWidth; ++i) {
        sums[edge * kHeads + i / kSize] += x[src[edge] * kWidth + i] * x[dst[edge] * kWidth + i];
      }
    }
    return sums;
  }

  Doubles softmax(Doubles scores) {
    Doubles sums(kNodes * kHeads);
    const auto sum = [&](int64_t i) { return &sums[dst[i / kHeads] * kHeads + i % kHeads]; };
    for (int64_t i = 0; i < std::ssize(scores); ++i) *sum(i) += scores[i] = std::exp(scores[i]);
    for (int64_t i = 0; i < std::ssize(scores); ++i) scores[i] /= *sum(i);
    return scores;
  }
};

struct Kernels : Skewed {
  Operand sources{view(x, kHeads, kSize), Target::kSrc};

  Kernels() { set_isa(name_of(GetParam())); }
};

INSTANTIATE_TEST_SUITE_P(Cpu, Kernels, testing::ValuesIn(supported_isas()));

TEST_P(Kernels, SumWeightedMessages) {
  const Message message{Combine::kMul, sources, Operand{view(w, kHeads), Target::kEdge}};
  const Floats sums = threaded([&](const Context& context) {
    Floats out(x.size());
    spmm(context, csc, message, Reduce::kSum, view(out, kHeads, kSize));
    return out;
  });
  expect_near(sums, weighted_sum(w));
}

// The edges are the rows, their destinations are the types, and each head is a block.
TEST_P(Kernels, TypedProducts) {
  constexpr int64_t kOut = 2;
  const auto matrices_in = [](Floats& values, int64_t rows, int64_t columns) {
    return View{values.data(), DType::kFloat32, {}, 4, {kNodes, kHeads, rows, columns}};
  };
  Floats a = floats(kEdges * kWidth);
  Floats b = floats(kEdges * kHeads * kOut);
  Floats matrices = floats(kNodes * kWidth * kOut);
  Doubles products(b.size());
  Doubles transposed_products(a.size());
  Doubles outer_sums(matrices.size());
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    for (int64_t column = 0; column < kOut; ++column) {
      const int64_t in_matrix = (dst[i / kWidth] * kWidth + i % kWidth) * kOut + column;
      const int64_t in_b = i / kSize * kOut + column;
      products[in_b] += a[i] * matrices[in_matrix];
      transposed_products[i] += b[in_b] * matrices[in_matrix];
      outer_sums[in_matrix] += a[i] * b[in_b];
    }
  }

  for (const bool transposed : {false, true}) {
    const Floats got = threaded([&](const Context& context) {
      Floats out(transposed ? a.size() : b.size());
      typed_product(context, csc, transposed ? view(b, kHeads, kOut) : view(a, kHeads, kSize),
                    matrices_in(matrices, kSize, kOut), transposed,
                    view(out, kHeads, transposed ? kSize : kOut));
      return out;
    });
    expect_near(got, transposed ? transposed_products : products);
  }
  const Floats sums = threaded([&](const Context& context) {
    Floats out(matrices.size());
    typed_outer(context, csc, view(a, kHeads, kSize), view(b, kHeads, kOut),
                matrices_in(out, kSize, kOut));
    return out;
  });
  expect_near(sums, outer_sums);
}

TEST_P(Kernels, SumSingleNumbersAndShareOneLongRow) {
  Floats ones(kEdges * 64, 1);
  const Floats degrees = threaded([&](const Context& context) {
    Floats out(kNodes);
    const View values{ones.data(), DType::kFloat32, {}, 3, {kNodes, 1, 1}};
    spmm(context, csc, {Combine::kCopy, {values, Target::kSrc}, {}}, Reduce::kSum, view(out));
    return out;
  });
  EXPECT_EQ(degrees[0], by_dst.indptr[1]);
  Longs ends{0, kEdges};
  const Floats total = threaded([&](const Context& context) {
    Floats out(64);
    spmm(context, {Format::kCsc, view(ends), view(src), {}, kNodes, 1},
         {Combine::kCopy, {view(ones, 64), Target::kEdge}, {}}, Reduce::kSum, view(out, 64));
    return out;
  });
  EXPECT_EQ(total, Floats(64, kEdges));
}

TEST_P(Kernels, SendGradientsToTheWinnersOfMax) {
  const auto [largest, winners, back] = threaded([&](const Context& context) {
    Floats out(x.size());
    Longs won(x.size());
    View won_view = view(out, kHeads, kSize);
    won_view.data = won.data();
    won_view.dtype = DType::kInt64;
    spmm(context, csc, {Combine::kCopy, sources, {}}, Reduce::kMax, view(out, kHeads, kSize),
         {{}, {}, won_view, {}});
    Floats sums(x.size());
    scatter_winners(context, view(out, kHeads, kSize), won_view, {}, view(sums, kHeads, kSize));
    return std::tuple(out, won, sums);
  });
  Doubles want(x.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    if (winners[i] >= 0) want[winners[i] * kWidth + i % kWidth] += largest[i];
  }
  expect_near(back, want);
  for (int64_t edge = 0; edge < kEdges; ++edge) {
    ASSERT_GE(largest[dst[edge] * kWidth], x[src[edge] * kWidth]);
  }
}

TEST_P(Kernels, ScoreAndNormaliseEdges) {
  const auto [scores, weights, grad] = threaded([&](const Context& context) {
    Floats products(w.size());
    sddmm(context, coo, {Combine::kDot, sources, Operand{sources.values, Target::kDst}},
          view(products, kHeads));
    Floats out(w.size());
    edge_softmax(context, csc, view(products, kHeads), view(out, kHeads));
    Floats ones(w.size(), 1);
    Floats back(w.size());
    edge_softmax_backward(context, csc, view(out, kHeads), view(ones, kHeads), view(back, kHeads));
    return std::tuple(products, out, back);
  });
  expect_near(scores, dots());
  expect_near(weights, softmax(dots()));
  expect_near(grad, Doubles(w.size()));  // the weights of a node always add up to 1
}

TEST_P(Kernels, NormaliseSingleScores) {
  Floats scores = floats(kEdges);
  const auto [weights, grad] = threaded([&](const Context& context) {
    Floats out(kEdges);
    edge_softmax(context, csc, view(scores), view(out));
    Floats ones(kEdges, 1);
    Floats back(kEdges);
    edge_softmax_backward(context, csc, view(out), view(ones), view(back));
    return std::pair(out, back);
  });
  Doubles totals(kNodes);
  for (int64_t edge = 0; edge < kEdges; ++edge) totals[dst[edge]] += std::exp(scores[edge]);
  Doubles want(kEdges);
  for (int64_t edge = 0; edge < kEdges; ++edge) {
    want[edge] = std::exp(scores[edge]) / totals[dst[edge]];
  }
  expect_near(weights, want);
  expect_near(grad, Doubles(kEdges));
}

TEST_P(Kernels, AttendForwardAndBackward) {
  Floats vector = floats(kWidth);
  const auto attend = [&](const Context& context, Score score) {
    Attention inputs;
    inputs.score = score;
    inputs.query = inputs.key = sources.values;
    std::vector<Floats> made(4, x);
    Floats& grad_vector = made.emplace_back(kWidth);
    AttentionGradients gradients{
        view(made[1], kHeads, kSize), view(made[2], kHeads, kSize), {}, {}, {}};
    if (score == Score::kGatV2) {
      inputs.vector = view(vector, kSize);
      gradients.vector = view(grad_vector, kSize);
    }
    Floats stats(kNodes * 2 * kHeads);
    const AttentionOutputs outputs{view(made[0], kHeads, kSize), view(stats, 2, kHeads), {}};
    attention(context, csc, inputs, {}, outputs);
    attention_backward(context, csc, csr, inputs, outputs.stats, sources.values, {}, gradients);
    return made;
  };
  threaded([&](const Context& context) { return attend(context, Score::kGatV2); });
  const auto made = threaded([&](const Context& context) { return attend(context, Score::kDot); });
  expect_near(made[0], weighted_sum(softmax(dots())));
}

TEST_F(Skewed, ConvertsAndJoins) {
  const auto [first, second] = threaded([&](const Context& context) {
    Compressed sorted;
    compress(context, coo, sorted.as(Format::kCsc));
    EXPECT_TRUE(sorted == by_dst);
    Longs u(kEdges);
    Longs v(kEdges);
    const Adjacency part{Format::kCoo, view(u), view(v), {}, kNodes, kNodes};
    expand(context, csc, part);
    Longs all_u(2 * kEdges);
    Longs all_v(2 * kEdges);
    concatenate(context, std::vector{part, part},
                {Format::kCoo, view(all_u), view(all_v), {}, 2 * kNodes, 2 * kNodes});
    return std::pair(all_u, all_v);
  });
  EXPECT_TRUE(std::equal(src.begin(), src.end(), first.begin()));
  EXPECT_EQ(second.back(), dst.back() + kNodes);
}

TEST_F(Skewed, ReordersRowsAndMergesEdges) {
  std::ranges::reverse(nodes);
  const Compressed reversed = threaded([&](const Context& context) {
    Compressed rows;
    Adjacency out = rows.as(Format::kCsc);
    out.row_ids = view(nodes);
    reorder_rows(context, csc, out);
    return rows;
  });
  EXPECT_EQ(reversed.indptr[kNodes - 1], kEdges - by_dst.indptr[1]);
  const Longs keys = threaded([&](const Context& context) {
    Longs u(kEdges);
    Longs v(kEdges);
    Longs starts(kEdges + 1);
    Longs order(kEdges);
    u.resize(coalesce(context, coo, view(u), view(v), view(starts), view(order)));
    for (std::size_t i = 0; i < u.size(); ++i) u[i] = u[i] * kNodes + v[i];
    return u;
  });
  EXPECT_EQ(std::ranges::adjacent_find(keys, std::greater_equal()), keys.end());
}

TEST_F(Skewed, FindsEdgesByTheirEnds) {
  std::vector<Longs> firsts;
  for (const Adjacency& format : {coo, csr, csc}) {
    firsts.push_back(threaded([&](const Context& context) {
      Longs ids(kEdges);
      find_first_edges(context, format, view(src), view(dst), false, view(ids));
      return ids;
    }));
    EXPECT_TRUE(firsts.back() == firsts[0]);
    EXPECT_GT(std::ssize(find_all_edges({}, format, view(src), view(dst)).ids), kEdges);
  }
  EXPECT_EQ(dst[firsts[0].back()], dst.back());
  const Longs induced = threaded([&](const Context& context) {
    return find_induced_edges(context, csr, view(nodes), view(nodes)).ids;
  });
  EXPECT_TRUE(induced == by_src.edge_ids);
}

TEST_F(Skewed, InterleavesRuns) {
  Longs lengths(kEdges / 4, 4);
  const auto bytes = [](Longs& ids) { return Buffer{ids.data(), std::ssize(ids) * 8, {}}; };
  const Longs merged = threaded([&](const Context& context) {
    Longs out(2 * kEdges);
    interleave_runs(context, {bytes(src), view(lengths)}, {bytes(dst), view(lengths)}, 8,
                    bytes(out));
    return out;
  });
  EXPECT_EQ(merged[9], src[5]);
  EXPECT_EQ(merged.back(), dst.back());
}

TEST_F(Skewed, JoinsPieces) {
  std::vector<Buffer> pieces;
  for (std::int64_t start = 0, count = 0; start < kEdges; start += count++) {
    pieces.push_back({&src[start], std::min<std::int64_t>(count, kEdges - start) * 8, {}});
  }
  const Longs joined = threaded([&](const Context& context) {
    Longs out(kEdges);
    join_pieces(context, pieces, {out.data(), std::ssize(out) * 8, {}});
    return out;
  });
  EXPECT_EQ(joined, src);
  EXPECT_THROW(join_pieces({}, pieces, {dst.data(), 8, {}}), Error);
}

TEST_F(Skewed, MultipliesSparseMatrices) {
  Floats ones(kEdges, 1);
  const auto [paths, onward] = threaded([&](const Context& context) {
    Longs offsets(kNodes + 1);
    Longs counts(kNodes);
    count_product(context, csr, csr, view(counts));
    std::partial_sum(counts.begin(), counts.end(), offsets.begin() + 1);
    Longs columns(offsets.back());
    const Adjacency c{Format::kCsr, view(offsets), view(columns), {}, kNodes, kNodes};
    list_product(context, csr, csr, c);
    Floats values(columns.size());
    multiply(context, {csr, view(ones)}, {csr, view(ones)}, {c, view(values)});
    const double total = std::accumulate(values.begin(), values.end(), 0.0);
    std::ranges::fill(values, 1);
    Floats back(kEdges);
    multiply_back(context, {csr, view(back)}, {csr, view(ones)}, {c, view(values)});
    return std::pair(total, back);
  });
  Doubles want(kEdges);
  for (int64_t edge = 0; edge < kEdges; ++edge) {
    want[edge] = static_cast<double>(by_src.indptr[dst[edge] + 1] - by_src.indptr[dst[edge]]);
  }
  expect_near(onward, want);
  EXPECT_EQ(paths, std::accumulate(want.begin(), want.end(), 0.0));
}

TEST_F(Skewed, SamplesABlockAndFindsItsNodesAgain) {
  const auto [sampled, found] = threaded([&](const Context& context) {
    std::deque<Longs> made;
    const std::array requests{PickRequest{csc, view(nodes), {}}, PickRequest{csc, view(nodes), {}}};
    const std::array seeds{NodeSet{view(nodes), kNodes}};
    const Block block =
        sample_block(context, "test", requests, seeds, Longs{0, 0}, keeping_in(made));
    Longs numbers(2 * kEdges);
    const std::array sets{NodeSet{block.sources[0], kNodes, false}};
    const std::array lists{IdList{0, block.picks.nodes, view(numbers)}};
    EXPECT_FALSE(renumber(context, sets, lists, {}).incomplete_list);
    return std::pair(made[2], numbers);
  });
  EXPECT_EQ(sampled, found);  // The seeds are all nodes, in order.
}

TEST_F(Skewed, PicksTheSameEdgesFromNarrowRows) {
  const auto narrowed = [](const View& ids) {
    const auto* first = static_cast<const std::int64_t*>(ids.data);
    return Ints(first, first + ids.rows());
  };
  std::array arrays{narrowed(csc.first), narrowed(csc.second),
                    narrowed(csc.edge_ids.value_or(View{}))};
  const Adjacency narrow{Format::kCsc,    view(arrays[0]), view(arrays[1]),
                         view(arrays[2]), kNodes,          kNodes};
  for (const std::int64_t fanout : {-1, 5, 100}) {
    const auto picked = [&](const Adjacency& rows) {
      return threaded([&](const Context& context) {
        PickRule rule;
        rule.fanout = fanout;
        std::deque<Longs> made;
        pick_edges(context, "test", std::array{PickRequest{rows, view(nodes), rule}},
                   keeping_in(made));
        return made;
      });
    };
    EXPECT_TRUE(picked(narrow) == picked(csc)) << "at the fan-out " << fanout;
  }
}

TEST_F(Skewed, PicksNeighboursAndGathersTheirRows) {
  const auto [picked, rows] = threaded([&](const Context& context) {
    PickRule rule;
    rule.fanout = 5;
    std::deque<Longs> made;
    const std::array requests{PickRequest{csc, view(nodes), rule}};
    pick_neighbors(context, "test", requests, keeping_in(made));
    Longs far = made.back();
    Floats out(far.size() * kWidth);
    gather_rows(context, {x.data(), std::ssize(x) * 4, {}}, kNodes, view(far),
                {out.data(), std::ssize(out) * 4, {}});
    return std::pair(far, out);
  });
  EXPECT_EQ(rows.back(), x[(picked.back() + 1) * kWidth - 1]);
  const Doubles importances = threaded([&](const Context& context) {
    Doubles out(kEdges);
    labor(context, {csc.first, csc.second, csc.second, {}}, {5, 1, 0, {}, 0}, view(out));
    return out;
  });
  EXPECT_GT(std::ranges::count(importances, 0), kEdges / 2);
}

TEST_F(Skewed, WalksAndSearches) {
  constexpr int64_t kSteps = 8;
  Longs pairs(kEdges);
  for (int64_t edge = 0; edge < kEdges; ++edge) pairs[edge] = src[edge] * kNodes + dst[edge];
  std::ranges::sort(pairs);
  const auto found = threaded([&](const Context& context) {
    std::vector<Longs> out(6, Longs(kNodes * (kSteps + 1)));
    const auto part = [&](int index) { return view(out[index], kSteps + 1); };
    const Paths paths{csr, {}};
    Longs metapath(kSteps);
    Doubles stop(kSteps);
    random_walk(context, {&paths, 1}, view(metapath), view(stop), {view(nodes), 1, part(0), {}});
    node2vec_walk(context, paths, view(pairs), 0.5, 2, {view(nodes), 2, part(1), {}});
    Floats weights(kEdges, 1);
    const Paths from_hubs{by_dst.as(Format::kCsr), Weights{{weights.data(), 4 * kEdges, {}}}};
    random_walk(context, {&from_hubs, 1}, view(metapath), view(stop),
                {view(nodes), 3, part(5), {}});
    most_visited(context, part(0), part(2), part(3));
    Longs roots(nodes.begin(), nodes.begin() + kSteps + 1);
    hop_distances(context, csr, view(roots), {}, view(out[4], kNodes));
    return out;
  });
  EXPECT_TRUE(std::ranges::binary_search(pairs, found[0][0] * kNodes + found[0][1]));
  EXPECT_TRUE(std::ranges::binary_search(pairs, found[1][1] * kNodes + found[1][2]));
  EXPECT_EQ(found[4][found[0][1]], 1);
}

TEST_F(Skewed, FindsNearAndFarPoints) {
  const auto [nearest, picks] = threaded([&](const Context& context) {
    Longs sizes(50, kNodes / 50);
    const PointSets sets{view(x, kWidth), view(sizes)};
    Longs near(kNodes * 2);
    nearest_points(context, sets, sets, true, view(near, 2));
    Longs far(sizes.size() * 40);
    farthest_points(context, view(x, kNodes / 50, kWidth), view(far, 40));
    return std::pair(near, far);
  });
  EXPECT_EQ(nearest[2 * (kNodes - 1)], kNodes - 1);
  EXPECT_EQ(std::count(picks.begin(), picks.begin() + 40, 0), 1);
}

TEST(ManyEdges, AreSortedByBuckets) {
  constexpr int kCount = (1 << 20) + 1;
  Ints ends(kCount);
  for (int edge = 0; edge < kCount; ++edge) ends[edge] = (kCount - edge) % int{kNodes};
  const auto [starts, ids] = threaded([&](const Context& context) {
    Ints indptr(kNodes + 1);
    Ints far(kCount);
    Ints order(kCount);
    compress(context, {Format::kCoo, view(ends), view(ends), {}, kNodes, kNodes},
             {Format::kCsr, view(indptr), view(far), view(order), kNodes, kNodes});
    EXPECT_TRUE(std::ranges::is_sorted(far));
    return std::pair(indptr, order);
  });
  EXPECT_EQ(starts[1], kCount / kNodes);
  EXPECT_EQ(ids[1], ids[0] + kNodes);
}

TEST(Files, AreReadInParts) {
  Longs values(3 << 20);
  std::iota(values.begin(), values.end(), 0);
  const std::string path = testing::TempDir() + "edgewise-" + std::to_string(getpid());
  const int64_t count = std::ssize(values);
  const io::NamedArray array{"a", {{values.data(), 0}, io::Element::kInt64, {&count, 1}}};
  io::write_tensors(path, {&array, 1});
  Longs read(count);
  const io::Allocate allocate = [&](io::Element, auto) { return io::Memory{read.data(), 0}; };
  EXPECT_EQ(io::Reader(path, io::Reader::Kind::kTensors, allocate, 4).tensors().size(), 1);
  std::remove(path.c_str());
  EXPECT_TRUE(read == values);
}

}  // namespace
}  // namespace edgewise
