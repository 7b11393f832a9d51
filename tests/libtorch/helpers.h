#pragma once

#include <edgewise/torch.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace edgewise::testing {

using at::Tensor;
using Longs = std::vector<std::int64_t>;

inline Tensor ids(const Longs& values) { return at::tensor(values, at::kLong); }

/// The elements of a tensor of whole numbers, in any type.
inline Longs list(const Tensor& tensor) {
  const Tensor flat = tensor.detach().to(at::kLong).contiguous();
  return {flat.data_ptr<std::int64_t>(), flat.data_ptr<std::int64_t>() + flat.numel()};
}

/// 2 -> 3, 0 -> 1, 1 -> 3 and 0 -> 2, with features "x" and "w" that count from 1.
inline Graph diamond() {
  Graph graph(ids({2, 0, 1, 0}), ids({3, 1, 3, 2}));
  graph.ndata().set("x", at::arange(1, 5, at::kFloat));
  graph.edata().set("w", at::arange(1, 5, at::kFloat));
  return graph;
}

inline void expect_refusal(const std::string& words, const std::function<void()>& call) {
  try {
    call();
    ADD_FAILURE() << "Nothing was thrown for: " << words;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

#define EXPECT_REFUSAL(words, ...) expect_refusal(words, [&] { static_cast<void>(__VA_ARGS__); })

}  // namespace edgewise::testing
