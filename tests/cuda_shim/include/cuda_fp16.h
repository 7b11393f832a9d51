#pragma once

#ifdef __aarch64__
using ShimHalf = __fp16;
#else
using ShimHalf = _Float16;
#endif

struct __half {
  ShimHalf value;
};

inline float __half2float(__half half) { return half.value; }
inline __half __float2half_rn(float value) { return {static_cast<ShimHalf>(value)}; }
