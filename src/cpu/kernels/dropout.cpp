#include "cpu/kernels/dropout.h"

#include "cpu/kernels/edges.h"
#include "ops/dropout.h"

namespace edgewise::cpu {
namespace {

/// A copy of `problem`, so that the compiler knows that no store changes it.
template <class T>
void drop(const Dropout problem, Range runs) {
  const Vec<T> scale = splat<T>(static_cast<Real<T>>(problem.keep_scale));
  for (int64_t run = runs.begin; run < runs.end; ++run) {
    const T* values = static_cast<const T*>(problem.values) + (run * kDropoutRun);
    T* out = static_cast<T*>(problem.out) + (run * kDropoutRun);
    const int64_t count = smaller(kDropoutRun, problem.count - (run * kDropoutRun));
    for (int64_t at = 0; at < count; at += kLanes<T>) {
      const auto places = lane_numbers<std::uint32_t, T>() + static_cast<std::uint32_t>(at);
      const auto kept = dropout_bits(problem.seed, run, places) >= problem.threshold;
      const Vec<T> factors = keep<T>(__builtin_convertvector(kept, Mask<T>), scale);
      store_first(out + at, load_first(values + at, count - at) * factors, count - at);
    }
  }
}

}  // namespace

template <>
void drop_runs<kIsa>(const Dropout& problem, Range runs) {
  with_float_type(problem.dtype, [&]<class T>(T) { drop<T>(problem, runs); });
}

}  // namespace edgewise::cpu
