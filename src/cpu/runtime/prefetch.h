#pragma once

#include <cstdint>

#include "ops/problem.h"

// These have internal linkage, because the per-ISA files include this too.
// A function that only calls them must be always_inline too. Otherwise g++ may take it for one
// without effects, and drop its calls.
namespace edgewise::cpu {

/// The level of cache that a line is fetched into. The second can wait for about twice as many
/// lines at once as the first can, and this number is what limits a gather from memory.
enum class Cache : std::uint8_t { kFirst, kSecond };

template <Cache kCache = Cache::kSecond>
__attribute__((always_inline)) static inline void prefetch_line(const void* address) {
  __builtin_prefetch(address, 0, kCache == Cache::kFirst ? 3 : 2);
}

template <Cache kCache = Cache::kSecond>
__attribute__((always_inline)) static inline void prefetch(const void* array, int64_t index,
                                                           int element_bytes) {
  // A prefetch cannot fault, but pointer arithmetic on an unchecked index would be undefined.
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(array) +
                                 (static_cast<std::uintptr_t>(index) * element_bytes);
  prefetch_line<kCache>(reinterpret_cast<void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

__attribute__((always_inline)) static inline void prefetch(Ids ids, int64_t index) {
  prefetch(ids.data, index, ids.wide ? 8 : 4);
}

}  // namespace edgewise::cpu
