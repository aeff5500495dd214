#include <algorithm>
#include <cstring>

#include "client-lib/dropin/kept_memory.hpp"
#include "client-lib/dropin/queue.hpp"

// Launches, and functions' attributes.
namespace fgpu::dropin {
namespace {

/// CUfunction_attribute.
enum FunctionAttribute : int {
  kMaxThreads = 0,
  kStaticSharedBytes = 1,
  kPtxVersion = 5,
  kBinaryVersion = 6,
  kMaxDynamicSharedBytes = 8,
  kSharedCarveOut = 9,
  /// Those of thread block clusters follow, and are 0.
  kLastKnownForFunctions = 15
};

/// The keys of cuLaunchKernel's `extra`.
enum Extra : std::uintptr_t { kEnd = 0, kBuffer = 1, kBufferSize = 2 };

std::string packed_from_extra(void** extra) {
  const char* data = nullptr;
  const std::size_t* size_bytes = nullptr;
  for (; reinterpret_cast<std::uintptr_t>(extra[0]) != kEnd; extra += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(extra[0]);
    if (key == kBuffer) {
      data = static_cast<const char*>(extra[1]);
    } else if (key == kBufferSize) {
      size_bytes = static_cast<const std::size_t*>(extra[1]);
    } else {
      throw Refusal(Result::invalid_value, "a key in the launch's `extra` is unknown");
    }
  }
  constexpr std::size_t kMostArgumentBytes = 32 << 10;
  return data != nullptr && size_bytes != nullptr
             ? std::string(data, std::min(*size_bytes, kMostArgumentBytes))
             : "";
}

std::string packed_from_pointers(const Function& function, void** arguments) {
  std::string packed;
  for (const fgpu_parameter& parameter : function.parameters) {
    packed.resize(parameter.offset_bytes);
    packed.append(&result_at(static_cast<const char*>(*arguments++)), parameter.size_bytes);
  }
  return packed;
}

struct Limits {
  std::uint32_t threads = 0;
  std::uint32_t shared_bytes = 0;
};

Limits limits_of(const Function& function) {
  Limits limits;
  check(fgpu_function_limits(function.function.get(), &limits.threads, &limits.shared_bytes));
  return limits;
}

int function_attribute(const Function& function, int attribute) {
  if (const Lock lock(process().mutex); function.attributes.contains(attribute)) {
    return function.attributes.at(attribute);
  }
  if (attribute < 0 || attribute > kLastKnownForFunctions) {
    throw Refusal(Result::invalid_value, "functions have no attribute " + std::to_string(attribute));
  }
  int value = 0;
  if (const fgpu_status status = fgpu_function_attribute(function.function.get(), attribute, &value);
      status != FGPU_NOT_FOUND) {
    check(status);
    return value;
  }
  // As on the CPU device.
  constexpr int kComputeCapability = 75;
  const Limits limits = limits_of(function);
  const std::map<int, int> known{
      {kMaxThreads, limits.threads},
      {kStaticSharedBytes, process().device.max_shared_bytes - limits.shared_bytes},
      {kPtxVersion, kComputeCapability},
      {kBinaryVersion, kComputeCapability},
      {kMaxDynamicSharedBytes, limits.shared_bytes},
      {kSharedCarveOut, -1}};
  return known.contains(attribute) ? known.at(attribute) : 0;
}

/// For a hint, or for the state that only the refused cuLaunchGrid reads.
Result accept_for(Handle function) {
  return call([&] { find(process().functions, function); });
}

}  // namespace
}  // namespace fgpu::dropin

using namespace fgpu::dropin;

FGPU_DRIVER cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                           unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                           Handle stream, void** arguments, void** extra) {
  return call_in_context([&] {
    const std::shared_ptr<Function> kernel = find(process().functions, function);
    if (arguments != nullptr && extra != nullptr) {
      throw Refusal(Result::invalid_value, "a launch has its arguments in both forms");
    }
    const std::string packed = extra != nullptr       ? packed_from_extra(extra)
                               : arguments != nullptr ? packed_from_pointers(*kernel, arguments)
                                                      : "";
    const fgpu_launch_shape shape{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    Owned<fgpu_job> job = new_job();
    check(fgpu_job_launch_packed(job.get(), kernel->function.get(), &shape, packed.data(), packed.size()));
    before_launch();
    queue(std::move(job), stream);
  });
}

FGPU_DRIVER cuFuncGetAttribute(int* value, int attribute, Handle function) {
  return call(
      [&] { result_at(value) = function_attribute(*find(process().functions, function), attribute); });
}

/// Every kernel may already have all the shared memory there is, and the carve-out is a hint.
FGPU_DRIVER cuFuncSetAttribute(Handle function, int attribute, int value) {
  return call([&] {
    const std::shared_ptr<Function> kernel = find(process().functions, function);
    if (attribute > kSharedCarveOut && attribute <= kLastKnownForFunctions) {
      refuse_unsupported("cuFuncSetAttribute for clusters");
    }
    const bool is_valid = attribute == kMaxDynamicSharedBytes
                              ? value >= 0 && std::cmp_less_equal(value, limits_of(*kernel).shared_bytes)
                              : attribute == kSharedCarveOut && value >= -1 && value <= 100;
    if (!is_valid) {
      throw Refusal(Result::invalid_value,
                    "attribute " + std::to_string(attribute) + " cannot be set to " + std::to_string(value));
    }
    const Lock lock(process().mutex);
    kernel->attributes[attribute] = value;
  });
}

FGPU_DRIVER cuFuncSetBlockShape(Handle function, int /*x*/, int /*y*/, int /*z*/) {
  return accept_for(function);
}
FGPU_DRIVER cuFuncSetSharedSize(Handle function, unsigned /*size_bytes*/) { return accept_for(function); }
FGPU_DRIVER cuFuncSetCacheConfig(Handle function, int /*config*/) { return accept_for(function); }
FGPU_DRIVER cuFuncSetSharedMemConfig(Handle function, int /*config*/) { return accept_for(function); }
