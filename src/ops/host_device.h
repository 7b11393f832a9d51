#pragma once

// Marks a function that both back ends compile.
#ifdef __CUDACC__
#define EDGEWISE_HOST_DEVICE __host__ __device__
#else
#define EDGEWISE_HOST_DEVICE
#endif
