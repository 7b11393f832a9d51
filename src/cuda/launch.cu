#include <algorithm>
#include <string>

#include "cuda/launch.cuh"
#include "ops/check.h"

namespace edgewise::cuda {
namespace {

constexpr int64_t kMaxBlocks = INT32_MAX;
constexpr int64_t kMaxGridHeight = 65535;
constexpr int64_t kMaxWidth = int64_t{1} << 28;
constexpr int64_t kMaxIds = int64_t{1} << 32;

/// Also clears the error, which the runtime would otherwise report again.
std::string take_error(cudaError_t status) {
  cudaGetLastError();
  return std::string(cudaGetErrorName(status)) + ": " + cudaGetErrorString(status);
}

struct Probe {
  __device__ void operator()() const {}
};

}  // namespace

bool are_aligned(std::size_t bytes, std::initializer_list<const void*> pointers) {
  return std::ranges::all_of(pointers, [bytes](const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
  });
}

Launcher::Launcher(const char* op, const Context& context) : op_(op), context_(&context) {
  check(cudaGetDevice(&callers_device_));
  if (callers_device_ != context.device.cuda_index) check(cudaSetDevice(context.device.cuda_index));
}

Launcher::~Launcher() {
  if (callers_device_ != context_->device.cuda_index) cudaSetDevice(callers_device_);
}

int Launcher::narrow_width(int64_t width) const {
  if (width > kMaxWidth) {
    fail(op_, "a row has ", width, " elements; the limit on a GPU is ", kMaxWidth, '.');
  }
  return static_cast<int>(width);
}

void Launcher::check_ids(Ids ids, int64_t count) const {
  if (ids.data != nullptr && count > kMaxIds) {
    fail(op_, "ids number ", count, " nodes or edges; the limit on a GPU is ", kMaxIds, '.');
  }
}

void Launcher::check_ids(const Messages& messages) const {
  check_ids(messages.lhs.ids, messages.lhs.rows);
  check_ids(messages.rhs.ids, messages.rhs.rows);
}

cudaLaunchConfig_t Launcher::configure(const Grid& grid) const {
  const auto blocks = divide_up<int64_t>(grid.threads, grid.block);
  if (blocks > kMaxBlocks) {
    fail(op_, "the work needs ", blocks, " blocks; the limit on a GPU is ", kMaxBlocks, '.');
  }
  const int64_t depth = divide_up(grid.tiles, kMaxGridHeight);
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks, divide_up(grid.tiles, depth), depth);
  config.blockDim = dim3(grid.block);
  config.stream = stream();
  return config;
}

void* Launcher::allocate_bytes(std::size_t bytes) const {
  if (bytes == 0) return nullptr;
  if (!context_->allocate) fail(op_, "it needs workspace, but the context has no allocator.");
  void* data = context_->allocate(bytes);
  if (data == nullptr) fail(op_, "could not get ", bytes, " bytes of workspace.");
  return data;
}

void Launcher::check(cudaError_t status) const {
  if (status == cudaSuccess) return;
  fail(op_, "CUDA failed on ", context_->device, " with ", take_error(status), '.');
}

const char* problem(int device_index) {
  int callers_device = 0;
  cudaError_t status = cudaGetDevice(&callers_device);
  if (status == cudaSuccess) status = cudaSetDevice(device_index);
  if (status == cudaSuccess) {
    // Asking about a kernel loads it, which fails if none of the build's code suits the device.
    cudaFuncAttributes attributes{};
    status = cudaFuncGetAttributes(&attributes, enter<Probe>);
    if (callers_device != device_index) cudaSetDevice(callers_device);
  }
  if (status == cudaSuccess) return nullptr;
  thread_local std::string reason;
  reason = take_error(status);
  return reason.c_str();
}

}  // namespace edgewise::cuda
