#pragma once

#include <cstddef>
#include <cstdint>

// What this build holds, and what it can use on this machine.
namespace edgewise {

/// kBaseline is SSE2 on x86-64 and NEON on AArch64.
enum class Isa : std::uint8_t { kBaseline, kAvx2, kAvx512 };

const char* name_of(Isa isa);
bool is_compiled(Isa isa);
/// Whether it is compiled and this processor runs it.
bool is_supported(Isa isa);
/// The instruction set in use: the one set, else the one named by EDGEWISE_ISA, else the widest.
Isa current_isa();
/// Throws if `name` is not that of a supported instruction set.
void set_isa(const char* name);

struct BuildInfo {
  const char* compiler;
  bool openmp;
  /// As CUDART_VERSION, or 0 for a build without CUDA.
  int cuda_version;
  /// CMake's names, separated by spaces: "90-real 120-real 120-virtual".
  const char* cuda_architectures;
};

BuildInfo build_info();

/// Null when the CUDA kernels can run on the device; otherwise the reason, valid on this thread
/// until the next call.
const char* cuda_problem(int device_index);

/// Asks the system to back fresh CPU memory with huge pages. Faulting in small ones can take as
/// long as a kernel does. Kernels do this for their own outputs.
void advise_huge_pages(void* data, std::size_t bytes);

}  // namespace edgewise
