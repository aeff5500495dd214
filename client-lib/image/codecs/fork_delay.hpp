#pragma once

namespace fgpu::codecs {

/// While one exists, a fork in another thread waits. For calls into a library that takes a process-wide lock,
/// which a child would otherwise inherit locked: libwebp as it picks its SIMD code, and Little CMS through
/// gmtime_r(). Any number of threads may hold one, but no thread two.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

}  // namespace fgpu::codecs
