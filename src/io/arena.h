#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace edgewise::io {

/// Owns what the spans of a Graph refer to.
class Arena {
 public:
  template <class T>
  std::span<T> make(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    T* items = static_cast<T*>(room(count * sizeof(T)));
    std::uninitialized_value_construct_n(items, count);
    return {items, count};
  }

  void clear() { pieces_.clear(); }

 private:
  [[gnu::noinline]] void* room(std::size_t bytes) { return pieces_.emplace_back(bytes).data(); }

  std::vector<std::vector<char>> pieces_;
};

}  // namespace edgewise::io
