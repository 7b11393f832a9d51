#pragma once

#include <cstdint>
#include <cstring>

#include "ops/host_device.h"

namespace edgewise {

using std::int64_t;

/// Keeps the positions with the lowest ranks, the earlier one of a tie, in the caller's memory.
class Shortlist {
 public:
  EDGEWISE_HOST_DEVICE Shortlist(int64_t* positions, int64_t* ranks, int64_t capacity)
      : positions_(positions), ranks_(ranks), capacity_(capacity) {}

  [[nodiscard]] EDGEWISE_HOST_DEVICE int64_t size() const { return size_; }

  /// Whether a further position of this rank would be kept.
  [[nodiscard]] EDGEWISE_HOST_DEVICE bool takes(int64_t rank) const {
    return size_ < capacity_ || rank < ranks_[0];
  }

  EDGEWISE_HOST_DEVICE void offer(int64_t position, int64_t rank) {
    if (!takes(rank)) return;
    if (size_ == capacity_) {
      sink(0, size_, position, rank);
      return;
    }
    positions_[size_] = position;
    ranks_[size_] = rank;
    if (++size_ == capacity_) make_heap();
  }

  /// As `offer`, for positions that do not come in ascending order.
  EDGEWISE_HOST_DEVICE void offer_in_any_order(int64_t position, int64_t rank) {
    if (size_ < capacity_) {
      offer(position, rank);
    } else if (is_worse(0, position, rank)) {
      sink(0, size_, position, rank);
    }
  }

  /// Puts a full list in order of rank.
  EDGEWISE_HOST_DEVICE void sort() {
    for (int64_t last = size_ - 1; last > 0; --last) {
      const int64_t worst = positions_[0];
      sink(0, last, positions_[last], ranks_[last]);
      positions_[last] = worst;
    }
  }

  /// Puts the list in order of position. That ends its use.
  EDGEWISE_HOST_DEVICE void sort_by_position() {
    for (int64_t slot = 0; slot < size_; ++slot) ranks_[slot] = 0;
    make_heap();
    sort();
  }

 private:
  EDGEWISE_HOST_DEVICE void make_heap() {
    for (int64_t slot = size_ / 2; slot-- > 0;) sink(slot, size_, positions_[slot], ranks_[slot]);
  }

  [[nodiscard]] EDGEWISE_HOST_DEVICE bool is_worse(int64_t slot, int64_t position,
                                                   int64_t rank) const {
    return ranks_[slot] != rank ? ranks_[slot] > rank : positions_[slot] > position;
  }

  /// A full list is a heap with the worst on top.
  EDGEWISE_HOST_DEVICE void sink(int64_t slot, int64_t end, int64_t position, int64_t rank) {
    for (int64_t child = (2 * slot) + 1; child < end; child = (2 * slot) + 1) {
      if (child + 1 < end && is_worse(child + 1, positions_[child], ranks_[child])) ++child;
      if (!is_worse(child, position, rank)) break;
      positions_[slot] = positions_[child];
      ranks_[slot] = ranks_[child];
      slot = child;
    }
    positions_[slot] = position;
    ranks_[slot] = rank;
  }

  int64_t* positions_;
  int64_t* ranks_;
  int64_t capacity_;
  int64_t size_ = 0;
};

/// An integer that is ordered as the number is.
EDGEWISE_HOST_DEVICE inline int64_t rank_of(double number) {
  int64_t bits = 0;
  memcpy(&bits, &number, sizeof bits);
  return bits < 0 ? INT64_MIN - bits : bits;
}

}  // namespace edgewise
