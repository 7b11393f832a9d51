#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "edgewise/context.h"

namespace shim {

/// The context of one call: not the current device, not the default stream, and workspace that
/// ends where it is said to and starts out as NaN and -1.
class Call {
 public:
  edgewise::Context context{
      .device = {kDevice},
      .threads = 1,
      .stream = &stream_,
      .deterministic = true,
      .allocate = [this](std::size_t bytes) { return allocate(bytes); },
  };

 private:
  static constexpr int kDevice = 1;
  static constexpr std::align_val_t kAlignment{64};

  struct Free {
    void operator()(void* data) const { ::operator delete(data, kAlignment); }
  };

  void* allocate(std::size_t bytes) {
    return std::memset(workspace_.emplace_back(::operator new(bytes, kAlignment)).get(), 0xFF,
                       bytes);
  }

  CUstream_st stream_{kDevice};
  std::vector<std::unique_ptr<void, Free>> workspace_;
};

}  // namespace shim
