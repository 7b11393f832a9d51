#pragma once

#include <algorithm>

#include "cpu/messages/products.h"
#include "cpu/messages/window.h"
#include "ops/check.h"
#include "ops/typed_problem.h"

// What the drivers of the products by type share.
namespace edgewise::cpu {

struct Typed : TypedRows {
  [[nodiscard]] int64_t row_cost() const { return (blocks * in * out / kProductsPerElement) + 1; }
  [[nodiscard]] int64_t row_at(int64_t position, Fault fault) const {
    return checked(id_at(types.edge_ids, position), types.rows.edges, fault);
  }
};

inline Typed with_checked_offsets(const char* op, const TypedRows& typed) {
  const Rows& rows = typed.types.rows;
  bool ascends = id_at(rows.offsets, 0) == 0 && id_at(rows.offsets, rows.count) == rows.edges;
  for (int64_t type = 0; type < rows.count; ++type) {
    ascends = ascends && id_at(rows.offsets, type) <= id_at(rows.offsets, type + 1);
  }
  if (!ascends) fail(op, "indptr must rise from 0 to the number of rows.");
  return {typed};
}

/// Copies one type's blocks to `packed`, as (blocks, in, padded out).
template <class T>
void pack_blocks(const Typed& typed, const T* blocks, bool transposed, T* packed) {
  for (int64_t block = 0; block < typed.blocks; ++block, blocks += typed.in * typed.out) {
    for (int64_t k = 0; k < typed.in; ++k, packed += padded<T>(typed.out)) {
      if (transposed) {
        for (int64_t j = 0; j < typed.out; ++j) packed[j] = blocks[(j * typed.in) + k];
      } else {
        std::copy_n(blocks + (k * typed.out), typed.out, packed);
      }
    }
  }
}

}  // namespace edgewise::cpu
