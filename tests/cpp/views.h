#pragma once

#include <cstdint>
#include <deque>
#include <type_traits>
#include <vector>

#include "edgewise/neighbors.h"
#include "edgewise/system.h"
#include "edgewise/view.h"

namespace edgewise {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;
using Ints = std::vector<std::int32_t>;
using Longs = std::vector<std::int64_t>;

inline View view(Floats& values, std::int64_t heads = 1, std::int64_t size = 1) {
  return {values.data(), DType::kFloat32, {}, 3, {std::ssize(values) / heads / size, heads, size}};
}

inline View view(Doubles& values) {
  return {values.data(), DType::kFloat64, {}, 1, {std::ssize(values)}};
}

template <class Id>
  requires std::is_integral_v<Id>
View view(std::vector<Id>& ids, std::int64_t width = 1) {
  const DType dtype = sizeof(Id) == 4 ? DType::kInt32 : DType::kInt64;
  return {ids.data(), dtype, {}, width == 1 ? 1 : 2, {std::ssize(ids) / width, width}};
}

inline AllocateIds keeping_in(std::deque<Longs>& made) {
  return [&made](DType /*idtype*/, std::int64_t count) { return view(made.emplace_back(count)); };
}

inline std::vector<Isa> supported_isas() {
  std::vector isas{Isa::kBaseline, Isa::kAvx2, Isa::kAvx512};
  std::erase_if(isas, [](Isa isa) { return !is_supported(isa); });
  return isas;
}

}  // namespace edgewise
