#pragma once

#include <array>
#include <cstdint>

#include "edgewise/buffer.h"
#include "edgewise/context.h"
#include "edgewise/view.h"

// Dropout on the CPU with the very mask that torch's generator gives, a vector at a time.
namespace edgewise {

/// The state of a Mersenne twister, MT19937 (Matsumoto and Nishimura 1998).
struct Twister {
  static constexpr int kWords = 624;

  std::array<std::uint32_t, kWords> words;
  int used;  ///< how many of the words have been drawn, from 0 to kWords
};

/// Sets each byte of `mask` to 1 with the `chance`, and otherwise to 0. Gives the state after that.
///
/// A byte takes two draws, the high half first. It is 1 if their last 53 bits, as a fraction, are
/// below the chance.
Twister draw_mask(Twister twister, double chance, const Buffer& mask);

/// `out = values * (mask * scale)`, where `mask` has a byte of 0 or 1 for each of the values.
void apply_mask(const Context& context, const View& values, const Buffer& mask, double scale,
                const View& out);

}  // namespace edgewise
