#pragma once

#include <memory>

#include "cuda/driver.hpp"
#include "wire/device_generated.h"
#include "wire/engine_generated.h"

namespace fgpu::cuda {

/// Owns a GPU's primary context.
class Context {
 public:
  explicit Context(unsigned ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Call before any kernel has run.
  void set_limits(const wire::StartT& settings);

  /// Makes it current on this thread, and returns the driver to call.
  const Driver& enter() const;  // NOLINT(modernize-use-nodiscard)

  [[nodiscard]] const wire::DeviceInfoT& info() const { return info_; }

 private:
  [[nodiscard]] std::uint32_t attribute(CUdevice_attribute which) const;
  void describe(unsigned ordinal);

  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  wire::DeviceInfoT info_;
};

struct DestroyStream {
  void operator()(CUstream stream) const { driver().cuStreamDestroy(stream); }
};
using Stream = std::unique_ptr<CUstream_st, DestroyStream>;

/// A stream that waits for no other.
Stream make_stream(const Context& context);

}  // namespace fgpu::cuda
