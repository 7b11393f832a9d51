#pragma once

#include <c10/core/Device.h>

#include <string>

namespace edgewise {

/// Returns the device as its tensors report it, if torch and Edgewise can both compute there.
/// Otherwise it throws an Error that gives the cause and the fix.
c10::Device require_device(c10::Device device);

/// The same for a name such as "cpu", "cuda" or "cuda:1".
c10::Device require_device(const std::string& name);
inline c10::Device require_device(const char* name) { return require_device(std::string(name)); }

}  // namespace edgewise
