#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "ops/lattice.h"

namespace edgewise::cpu {

/// The points around one bin, in float32 and axis by axis, so that vectors can sift them.
class Candidates {
 public:
  /// Starts anew, for points near the `centre`. What lies within `inner` of a point is sure to be
  /// its neighbour, and what lies beyond `outer` is sure not to.
  void reset(const Vector& centre, double inner, double outer) {
    centre_ = centre;
    scale_ = 1 / outer;
    inner_ = inner > 0 && scale_ > 0 ? inner * scale_ : 0;
    count_ = 0;
  }

  void add(int64_t key, const Vector& position) {
    const std::size_t place = count_++;
    if (place == tiles_.size() * kTile) tiles_.resize((2 * tiles_.size()) + 8);
    Tile& tile = tiles_[place / kTile];
    for (int axis = 0; axis < kAxes; ++axis) {
      tile.axes[axis][place % kTile] = static_cast<float>(relative(position, axis));
    }
    tile.keys[place % kTile] = key;
  }

  [[nodiscard]] std::size_t size() const { return count_; }

  /// Calls `sure(key)` or `doubtful(key)` for each candidate that may be a neighbour of `point`.
  template <class Sure, class Doubtful>
  void sift(const Vector& point, const Sure& sure, const Doubtful& doubtful) const {
    const Vector from{{relative(point, 0), relative(point, 1), relative(point, 2)}};
    // The rounding of float32 grows with the distance from the centre.
    const double error = 1e-6 * (from.length() + 1);
    const auto most = static_cast<float>((1 + error) * (1 + error));
    const auto least = static_cast<float>(inner_ > error ? (inner_ - error) * (inner_ - error) : 0);
    for (std::size_t first = 0; first < count_; first += kTile) {
      const Tile& tile = tiles_[first / kTile];
      Masks near{};
      Masks inside{};
      Masks bits{1, 2, 4, 8};
      for (std::size_t lane = 0; lane < kTile; lane += 4, bits <<= 4U) {
        Floats squares{};
        for (int axis = 0; axis < kAxes; ++axis) {
          Floats along;
          std::memcpy(&along, &tile.axes[axis][lane], sizeof along);
          along -= static_cast<float>(from.at[axis]);
          squares += along * along;
        }
        near |= bits & ~std::bit_cast<Masks>(squares > most);  // An overflow leaves it in doubt.
        inside |= bits & std::bit_cast<Masks>(squares < least);
      }
      const std::uint32_t filled =
          ~0U >> static_cast<unsigned>(kTile - std::min(count_ - first, kTile));
      for_bits(joined(inside) & filled, [&](int lane) { sure(tile.keys[lane]); });
      for_bits(joined(near & ~inside) & filled, [&](int lane) { doubtful(tile.keys[lane]); });
    }
  }

 private:
  using Floats [[gnu::vector_size(16)]] = float;
  using Masks [[gnu::vector_size(16)]] = std::uint32_t;
  static constexpr std::size_t kTile = 32;

  struct Tile {
    float axes[kAxes][kTile];
    int64_t keys[kTile];
  };

  [[nodiscard]] double relative(const Vector& position, int axis) const {
    return (position.at[axis] - centre_.at[axis]) * scale_;
  }

  static std::uint32_t joined(Masks masks) { return masks[0] | masks[1] | masks[2] | masks[3]; }

  static void for_bits(std::uint32_t bits, const auto& call) {
    for (; bits != 0; bits &= bits - 1) call(std::countr_zero(bits));
  }

  std::vector<Tile> tiles_;
  std::size_t count_ = 0;
  /// Positions are kept relative to the centre, in units of `outer`.
  Vector centre_{};
  double scale_ = 0;
  double inner_ = 0;
};

}  // namespace edgewise::cpu
