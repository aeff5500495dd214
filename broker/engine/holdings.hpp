#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "broker/engine/broker_line.hpp"
#include "broker/engine/device_pool.hpp"
#include "broker/engine/module_cache.hpp"
#include "broker/engine/taints.hpp"
#include "protocol/shared_memory.hpp"

namespace fgpu {

/// A client's shared memory, registered with the device.
struct Segment {
  /// Orders that are done once this is unmapped.
  std::vector<std::shared_ptr<Receipt>> receipts;
  Mapping mapping;
  Address address = 0;
};

struct Buffer {
  DeviceBlock block;
  std::uint64_t size_bytes;
  /// All clients share it, and none may write it. It has no guard bytes.
  bool is_published = false;
};

/// All that a client's jobs can name. A job takes a share of what it uses, so the client can drop anything
/// at any time.
struct Holdings {
  template <typename T>
  using Table = std::unordered_map<std::uint32_t, std::shared_ptr<T>>;

  std::uint32_t uid = 0;
  bool may_run_kernels = false;
  /// It has sent a Launch that is `raw`.
  bool uses_raw_addresses = false;
  /// Before and after each buffer and each job's scratch memory, within its block.
  std::uint64_t guard_bytes = 0;
  /// Before the buffers, which must go first.
  DeviceAccount device_account;
  Table<Segment> segments;
  Table<Buffer> buffers;
  Table<LoadedImage> modules;
  Taints taints;
  Pace gemm_pace = Pace::untried;
};

}  // namespace fgpu
