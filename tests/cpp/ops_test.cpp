// The public API as a C++ program uses it. The op table in Python checks the values at large.
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "edgewise/attention.h"
#include "edgewise/convert.h"
#include "edgewise/edge_softmax.h"
#include "edgewise/error.h"
#include "edgewise/sddmm.h"
#include "edgewise/spmm.h"
#include "edgewise/system.h"
#include "views.h"

namespace edgewise {
namespace {

template <class Call>
void expect_refused(const Call& call, const std::string& cause) {
  try {
    call();
    ADD_FAILURE() << "not refused: " << cause;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
  }
}

/// Edges 0-1, 0-2, 1-3, 2-3, 1-2 in that order, on each instruction set that runs here.
struct Diamond : testing::TestWithParam<Isa> {
  Context context;
  Ints src{0, 0, 1, 2, 1};
  Ints dst{1, 2, 3, 3, 2};
  Ints indptr = Ints(5);
  Ints indices = Ints(5);
  Ints edge_ids = Ints(5);
  Adjacency coo{Format::kCoo, view(src), view(dst), {}, 4, 4};
  Adjacency csc{Format::kCsc, view(indptr), view(indices), view(edge_ids), 4, 4};
  Floats x{1, 2, 4, 8};
  Floats w{10, 20, 30, 40, 50};
  Floats on_nodes = Floats(4);
  Floats on_edges = Floats(5);
  Message product{Combine::kMul, {view(x), Target::kSrc}, Operand{view(w), Target::kEdge}};

  Diamond() {
    set_isa(name_of(GetParam()));
    compress(context, coo, csc);
  }
};

INSTANTIATE_TEST_SUITE_P(Cpu, Diamond, testing::ValuesIn(supported_isas()));

TEST_P(Diamond, ConvertsBothWays) {
  EXPECT_EQ(indptr, (Ints{0, 0, 1, 3, 5}));
  EXPECT_EQ(indices, (Ints{0, 0, 1, 1, 2}));
  EXPECT_EQ(edge_ids, (Ints{0, 1, 4, 2, 3}));
  Ints first(5);
  Ints second(5);
  expand(context, csc, {Format::kCoo, view(first), view(second), {}, 4, 4});
  EXPECT_EQ(first, src);
  EXPECT_EQ(second, dst);
}

TEST_P(Diamond, ReducesMessages) {
  spmm(context, csc, product, Reduce::kSum, view(on_nodes));
  EXPECT_EQ(on_nodes, (Floats{0, 10, 120, 220}));
  Ints winners(4);
  spmm(context, csc, product, Reduce::kMax, view(on_nodes), {{}, {}, {}, view(winners)});
  EXPECT_EQ(on_nodes, (Floats{0, 10, 100, 160}));
  EXPECT_EQ(winners, (Ints{-1, 0, 4, 3}));
  scatter_winners(context, view(x), view(winners), {}, view(on_edges));
  EXPECT_EQ(on_edges, (Floats{2, 0, 0, 8, 4}));
}

TEST_P(Diamond, WritesMessagesInEdgeOrderFromAnyFormat) {
  for (const Adjacency& adjacency : {coo, csc}) {
    Floats out(5);
    sddmm(context, adjacency, product, view(out));
    EXPECT_EQ(out, (Floats{10, 20, 60, 160, 100}));
  }
}

TEST_P(Diamond, AttendsEquallyToEqualScores) {
  Floats zeros(5);
  edge_softmax(context, csc, view(zeros), view(on_edges));
  EXPECT_EQ(on_edges, (Floats{1, 0.5, 0.5, 0.5, 0.5}));
  Floats keys(4);
  Floats stats(8);
  Attention inputs;
  inputs.query = inputs.key = view(keys);
  inputs.value = view(x);
  attention(context, csc, inputs, {}, {view(on_nodes), view(stats, 2), {}});
  EXPECT_EQ(on_nodes, (Floats{0, 1, 1.5, 3}));
}

TEST_P(Diamond, RefusesBadArgumentsByName) {
  const auto sum = [&](const Adjacency& adjacency, const View& out) {
    return [&, adjacency, out] { spmm(context, adjacency, product, Reduce::kSum, out); };
  };
  expect_refused(sum(coo, view(on_nodes)), "cannot be COO");
  expect_refused(sum(csc, view(on_edges)), "must have 4 rows");
  expect_refused(sum(csc, view(src)), "is int32 but must be float32");
  expect_refused(sum(csc, {on_nodes.data(), DType::kFloat32, {0}, 1, {4}}), "is on cuda:0");
  indices[1] = 1 << 30;
  expect_refused(sum(csc, view(on_nodes)), "out of range");
  dst[1] = -1;
  expect_refused([&] { compress(context, coo, csc); }, "out of range");
}

}  // namespace
}  // namespace edgewise
