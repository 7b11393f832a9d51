#pragma once

#include <cstdint>
#include <optional>

#include "edgewise/view.h"

namespace edgewise {

/// What the rows of a feature array belong to.
enum class Target : std::uint8_t { kSrc, kEdge, kDst };

/// kCopy takes one operand. kDot sums the products along the last dimension, leaving it size 1.
enum class Combine : std::uint8_t { kCopy, kAdd, kSub, kMul, kDiv, kDot };

struct Operand {
  View values;
  Target target = Target::kSrc;
};

/// The value `lhs combine rhs` on every edge. The operands have one float type, and their
/// dimensions after the first broadcast as in NumPy. 16-bit types are computed in float32.
struct Message {
  Combine combine = Combine::kCopy;
  Operand lhs;
  std::optional<Operand> rhs;
};

}  // namespace edgewise
