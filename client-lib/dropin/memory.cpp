#include "client-lib/dropin/kept_memory.hpp"

// Allocation, on the device and of page-locked host memory.
namespace fgpu::dropin {
namespace {

constexpr std::size_t kPitchStepBytes = 512;
constexpr unsigned kHostDeviceMap = 2;

/// libforkgpu takes an absurd size for a wrong argument; to CUDA it is memory that there is not.
template <typename T, typename Function>
Owned<T> allocate_with(Function function, std::size_t size_bytes) {
  try {
    return make<T>(function, size_bytes);
  } catch (const forkgpu::InvalidArgument& error) {
    throw Refusal(Result::out_of_memory, error.what());
  }
}

Address allocate(std::size_t size_bytes) {
  const Handle context = current_context();
  if (size_bytes == 0) {
    throw Refusal(Result::invalid_value, "an allocation cannot be empty");
  }
  Owned<fgpu_buffer> buffer = allocate_with<fgpu_buffer>(fgpu_buffer_create, size_bytes);
  Address address = 0;
  check(fgpu_buffer_address(buffer.get(), &address));
  const Lock lock(process().mutex);
  add_allocation(address, {context, std::move(buffer), size_bytes});
  return address;
}

/// The entry that the range overlaps, or the end. Call with the lock.
auto find_host_allocation(const void* data, std::size_t size_bytes) {
  auto& all = process().host_allocations;
  const auto* start = static_cast<const std::uint8_t*>(data);
  const auto after = all.lower_bound(start + size_bytes);
  const bool overlaps =
      after != all.begin() && std::prev(after)->first + std::prev(after)->second.size_bytes > start;
  return overlaps ? std::prev(after) : all.end();
}

/// Call with the lock.
const HostAllocation& host_allocation_at(const void* data) {
  const auto found = find_host_allocation(data, 1);
  if (found == process().host_allocations.end()) {
    throw Refusal(Result::invalid_value, "the memory is not page-locked");
  }
  return found->second;
}

void remove_host_allocation(const void* data, bool is_shared, Result refusal) {
  require_initialised();
  const Lock lock(process().mutex);
  const auto found = process().host_allocations.find(static_cast<const std::uint8_t*>(data));
  if (found == process().host_allocations.end() || (found->second.shared != nullptr) != is_shared) {
    throw Refusal(refusal,
                  is_shared ? "the memory is not from cuMemHostAlloc" : "the memory is not registered");
  }
  process().host_allocations.erase(found);
}

}  // namespace
}  // namespace fgpu::dropin

using namespace fgpu::dropin;

FGPU_DRIVER cuMemAlloc_v2(Address* address, std::size_t size_bytes) {
  return call([&] {
    Address& made = result_at(address);
    made = allocate(size_bytes);
  });
}

FGPU_DRIVER cuMemAllocPitch_v2(Address* address, std::size_t* pitch_bytes, std::size_t width_bytes,
                               std::size_t height, unsigned element_bytes) {
  return call([&] {
    Address& made = result_at(address);
    std::size_t& pitch = result_at(pitch_bytes);
    if (element_bytes != 4 && element_bytes != 8 && element_bytes != 16) {
      throw Refusal(Result::invalid_value, "the element size must be 4, 8 or 16 bytes");
    }
    std::size_t size_bytes = 0;
    pitch = (width_bytes + kPitchStepBytes - 1) / kPitchStepBytes * kPitchStepBytes;
    made = allocate(__builtin_mul_overflow(pitch, height, &size_bytes) ? SIZE_MAX : size_bytes);
  });
}

/// The engine keeps the memory until the work before this call has ended, so it need not wait.
FGPU_DRIVER cuMemFree_v2(Address address) {
  return call([&] {
    require_initialised();
    const Lock lock(process().mutex);
    if (const auto found = process().allocations.find(address); found != process().allocations.end()) {
      remove_allocation(found);
    } else if (address != 0) {
      throw Refusal(Result::invalid_value,
                    "the address is not the start of an allocation, or is already free");
    }
  });
}

FGPU_DRIVER cuMemGetAddressRange_v2(Address* start, std::size_t* size_bytes, Address address) {
  return call_in_context([&] {
    fgpu_array found{};
    check(fgpu_array_at(address, &found));
    const Owned<fgpu_buffer> buffer(found.buffer);
    if (!buffer || found.count == 0) {
      throw Refusal(Result::not_found, "the address is in no device allocation");
    }
    if (start != nullptr) {
      *start = address - found.offset_bytes;
    }
    if (size_bytes != nullptr) {
      *size_bytes = found.offset_bytes + found.count;
    }
  });
}

FGPU_DRIVER cuMemGetInfo_v2(std::size_t* free_bytes, std::size_t* total_bytes) {
  return call_in_context([&] {
    std::uint64_t available_bytes = 0;
    check(fgpu_memory_available(&available_bytes));
    if (free_bytes != nullptr) {
      *free_bytes = available_bytes;
    }
    if (total_bytes != nullptr) {
      *total_bytes = process().device.memory_bytes;
    }
  });
}

FGPU_DRIVER cuMemHostAlloc(void** data, std::size_t size_bytes, unsigned flags) {
  return call([&] {
    const Handle context = current_context();
    result_at(data) = nullptr;
    if (size_bytes != 0) {
      Owned<void> shared = allocate_with<void>(fgpu_shared_alloc, size_bytes);
      *data = shared.get();
      const Lock lock(process().mutex);
      process().host_allocations[static_cast<std::uint8_t*>(*data)] = {context, std::move(shared), size_bytes,
                                                                       flags | kHostDeviceMap};
    }
  });
}

FGPU_DRIVER cuMemAllocHost_v2(void** data, std::size_t size_bytes) {
  return cuMemHostAlloc(data, size_bytes, 0);
}

FGPU_DRIVER cuMemFreeHost(void* data) {
  return call([&] {
    if (data != nullptr) {
      remove_host_allocation(data, true, Result::invalid_value);
    }
  });
}

/// The engine cannot reach the application's own memory, so it is copied as ordinary memory is.
FGPU_DRIVER cuMemHostRegister_v2(void* data, std::size_t size_bytes, unsigned flags) {
  return call([&] {
    const Handle context = current_context();
    if (data == nullptr || size_bytes == 0) {
      throw Refusal(Result::invalid_value, "there is no memory to register");
    }
    const Lock lock(process().mutex);
    if (find_host_allocation(data, size_bytes) != process().host_allocations.end()) {
      throw Refusal(Result::host_memory_already_registered, "some of it is page-locked already");
    }
    process().host_allocations[static_cast<std::uint8_t*>(data)] = {context, nullptr, size_bytes, flags};
  });
}

FGPU_DRIVER cuMemHostUnregister(void* data) {
  return call([&] { remove_host_allocation(data, false, Result::host_memory_not_registered); });
}

FGPU_DRIVER cuMemHostGetFlags(unsigned* flags, void* data) {
  return call_in_context([&] {
    const Lock lock(process().mutex);
    result_at(flags) = host_allocation_at(data).flags;
  });
}

FGPU_DRIVER cuMemHostGetDevicePointer_v2(Address* address, void* data, unsigned /*flags*/) {
  return call_in_context([&] {
    Lock lock(process().mutex);
    const bool is_shared = host_allocation_at(data).shared != nullptr;
    lock.unlock();
    if (!is_shared) {
      refuse_unsupported("cuMemHostGetDevicePointer of registered memory");
    }
    check(fgpu_shared_address(data, address));
  });
}
