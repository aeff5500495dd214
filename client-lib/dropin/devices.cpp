#include <strings.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "client-lib/dropin/process.hpp"

namespace fgpu::dropin {
namespace {

/// CUdevice_attribute.
enum DeviceAttribute : int {
  kMaxThreadsPerBlock = 1,
  kMaxBlockX = 2,
  kMaxGridX = 5,
  kMaxSharedPerBlock = 8,
  kConstantMemory = 9,
  kWarpSize = 10,
  kMaxPitch = 11,
  kMaxRegistersPerBlock = 12,
  kTextureAlignment = 14,
  kMultiprocessors = 16,
  kCanMapHostMemory = 19,
  kComputeMode = 20,
  kPciBus = 33,
  kPciDevice = 34,
  kMaxThreadsPerMultiprocessor = 39,
  kUnifiedAddressing = 41,
  kPciDomain = 50,
  kComputeMajor = 75,
  kComputeMinor = 76,
  kMaxSharedPerMultiprocessor = 81,
  kMaxRegistersPerMultiprocessor = 82,
  kManagedMemory = 83,
  kPageableMemoryAccess = 88,
  kConcurrentManagedAccess = 89,
  kHostPointerForRegisteredMemory = 91,
  kCooperativeLaunch = 95,
  kCooperativeMultiDeviceLaunch = 96,
  kMaxSharedPerBlockOptIn = 97,
  kVirtualMemoryManagement = 102,
  kMemoryPools = 115,
  kLastKnown = 147
};

/// What a real device may have and the stand-in does not. Compute mode 0 lets any number of contexts be made.
constexpr std::array kAlwaysZero{kComputeMode,
                                 kManagedMemory,
                                 kPageableMemoryAccess,
                                 kConcurrentManagedAccess,
                                 kHostPointerForRegisteredMemory,
                                 kCooperativeLaunch,
                                 kCooperativeMultiDeviceLaunch,
                                 kVirtualMemoryManagement,
                                 kMemoryPools};

/// The CPU device passes for a GPU of compute capability 7.5, with its own limits.
std::uint32_t cpu_attribute(const fgpu_device_info& device, int attribute) {
  if (attribute >= kMaxBlockX && attribute < kMaxGridX + 3) {
    return attribute < kMaxGridX ? device.max_block[attribute - kMaxBlockX]
                                 : device.max_grid[attribute - kMaxGridX];
  }
  const std::map<int, std::uint32_t> known{{kMaxThreadsPerBlock, device.max_threads_per_block},
                                           {kMaxThreadsPerMultiprocessor, device.max_threads_per_block},
                                           {kMaxSharedPerBlock, std::min(device.max_shared_bytes, 48U << 10)},
                                           {kMaxSharedPerBlockOptIn, device.max_shared_bytes},
                                           {kMaxSharedPerMultiprocessor, device.max_shared_bytes},
                                           {kMultiprocessors, device.multiprocessors},
                                           {kConstantMemory, 64 << 10},
                                           {kMaxRegistersPerBlock, 64 << 10},
                                           {kMaxRegistersPerMultiprocessor, 64 << 10},
                                           {kWarpSize, 32},
                                           {kMaxPitch, INT32_MAX},
                                           {kTextureAlignment, 512},
                                           {kCanMapHostMemory, 1},
                                           {kUnifiedAddressing, 1},
                                           {kComputeMajor, 7},
                                           {kComputeMinor, 5}};
  return known.contains(attribute) ? known.at(attribute) : 0;
}

int device_attribute(int attribute) {
  if (std::ranges::count(kAlwaysZero, attribute) != 0) {
    return 0;
  }
  if (process().device.driver_version == 0 && attribute > 0 && attribute <= kLastKnown) {
    return static_cast<int>(cpu_attribute(process().device, attribute));
  }
  int value = 0;
  const fgpu_status status = fgpu_device_attribute(attribute, &value);
  if (status == FGPU_NOT_FOUND) {
    throw Refusal(Result::invalid_value, fgpu_last_error());
  }
  check(status);
  return value;
}

std::string pci_bus_id() {
  std::array<char, 32> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "%04X:%02X:%02X.0", device_attribute(kPciDomain),
                                  device_attribute(kPciBus), device_attribute(kPciDevice)));
  return text.data();
}

void give_text(std::string_view text, char* to, int capacity) {
  if (to == nullptr || capacity <= 0) {
    throw Refusal(Result::invalid_value, "there is no room for the text");
  }
  to[text.copy(to, capacity - 1)] = '\0';
}

template <typename Body>
Result call_on_device(int ordinal, Body body) {
  return call([&] {
    require_device(ordinal);
    body();
  });
}

}  // namespace
}  // namespace fgpu::dropin

using namespace fgpu::dropin;

FGPU_DRIVER cuDeviceGetCount(int* count) {
  return call_on_device(0, [&] { result_at(count) = 1; });
}

FGPU_DRIVER cuDeviceGet(int* device, int ordinal) {
  return call_on_device(ordinal, [&] { result_at(device) = ordinal; });
}

FGPU_DRIVER cuDeviceGetName(char* name, int capacity, int ordinal) {
  return call_on_device(ordinal, [&] { give_text(process().device.name, name, capacity); });
}

FGPU_DRIVER cuDeviceTotalMem_v2(std::size_t* size_bytes, int ordinal) {
  return call_on_device(ordinal, [&] { result_at(size_bytes) = process().device.memory_bytes; });
}

FGPU_DRIVER cuDeviceGetAttribute(int* value, int attribute, int ordinal) {
  return call_on_device(ordinal, [&] { result_at(value) = device_attribute(attribute); });
}

FGPU_DRIVER cuDeviceComputeCapability(int* major, int* minor, int ordinal) {
  return call_on_device(ordinal, [&] {
    result_at(major) = device_attribute(kComputeMajor);
    result_at(minor) = device_attribute(kComputeMinor);
  });
}

FGPU_DRIVER cuDeviceGetPCIBusId(char* id, int capacity, int ordinal) {
  return call_on_device(ordinal, [&] { give_text(pci_bus_id(), id, capacity); });
}

FGPU_DRIVER cuDeviceGetByPCIBusId(int* device, const char* id) {
  return call_on_device(0, [&] {
    // The domain or the function may be left out.
    const std::string own = pci_bus_id();
    const char* given = &result_at(id);
    const auto matches = [&](const std::string& form) { return ::strcasecmp(form.c_str(), given) == 0; };
    if (!matches(own) && !matches(own.substr(own.find(':') + 1)) && !matches(own.substr(0, own.find('.')))) {
      throw Refusal(Result::invalid_device, "the broker's device is " + own);
    }
    result_at(device) = 0;
  });
}

FGPU_DRIVER cuDeviceCanAccessPeer(int* can, int ordinal, int peer) {
  return call_on_device(ordinal | peer, [&] { result_at(can) = 0; });
}
