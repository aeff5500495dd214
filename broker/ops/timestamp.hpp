#pragma once

#include <chrono>
#include <cstdint>

#include "broker/ops/portable.hpp"

namespace fgpu::ops {

struct TimestampArguments {
  std::uint64_t* to;
  /// 1.
  std::uint64_t count;
};

FGPU_PORTABLE void apply(const TimestampArguments& timestamp, std::uint64_t i) {
#ifdef __CUDA_ARCH__
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(timestamp.to[i]));
#else
  timestamp.to[i] = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
#endif
}

}  // namespace fgpu::ops
