#pragma once

#include <c10/core/ScalarType.h>

#include <optional>
#include <string_view>

namespace edgewise::detail {

/// The type that c10::toString calls `name`, if this libtorch has one.
inline std::optional<c10::ScalarType> scalar_type_named(std::string_view name) {
  for (int number = 0; number < static_cast<int>(c10::ScalarType::Undefined); ++number) {
    const auto type = static_cast<c10::ScalarType>(number);
    if (name == c10::toString(type)) return type;
  }
  return std::nullopt;
}

}  // namespace edgewise::detail
