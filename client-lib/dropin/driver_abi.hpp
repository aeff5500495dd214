#pragma once

#include <cstddef>
#include <cstdint>

// As much of the binary interface of CUDA's driver as the stand-in needs, so that it builds with no toolkit.

/// Begins the definition of a driver function.
#define FGPU_DRIVER extern "C" [[gnu::visibility("default")]] fgpu::dropin::Result

namespace fgpu::dropin {

/// CUresult.
enum class Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  device_unavailable = 46,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  unsupported_limit = 215,
  file_not_found = 301,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600,
  launch_timeout = 702,
  context_is_destroyed = 709,
  host_memory_already_registered = 712,
  host_memory_not_registered = 713,
  launch_failed = 719,
  not_permitted = 800,
  not_supported = 801,
  unknown = 999
};

/// CUdeviceptr.
using Address = std::uint64_t;

/// A CUcontext, CUmodule, CUfunction, CUstream or CUevent, which are pointers to the caller.
using Handle = std::uintptr_t;

/// CUmemorytype.
enum class MemoryType : int { host = 1, device = 2, array = 3, unified = 4 };

/// Each half of a CUDA_MEMCPY2D.
struct Side2D {
  std::size_t x_bytes;
  std::size_t y;
  MemoryType type;
  void* host;
  Address device;
  void* array;
  std::size_t pitch_bytes;
};

struct Copy2D {
  Side2D from;
  Side2D to;
  std::size_t width_bytes;
  std::size_t height;
};

/// Each half of a CUDA_MEMCPY3D, or of a CUDA_MEMCPY3D_PEER.
struct Side3D {
  std::size_t x_bytes;
  std::size_t y;
  std::size_t z;
  std::size_t level;
  MemoryType type;
  void* host;
  Address device;
  void* array;
  Handle context;
  std::size_t pitch_bytes;
  /// Rows to a slice.
  std::size_t height;
};

struct Copy3D {
  Side3D from;
  Side3D to;
  std::size_t width_bytes;
  std::size_t height;
  std::size_t depth;
};

}  // namespace fgpu::dropin
