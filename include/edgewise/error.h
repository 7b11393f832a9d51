#pragma once

#include <stdexcept>

namespace edgewise {

/// Thrown for every refused call. The message names the op and the cause.
class Error : public std::runtime_error {
 public:
  explicit Error(const char* message) : std::runtime_error(message) {}
};

}  // namespace edgewise
