#include "client-lib/dropin/copies.hpp"

#include <algorithm>

#include "client-lib/dropin/kept_memory.hpp"

// Linear copies and memsets.
namespace fgpu::dropin {
namespace {

Owned<fgpu_job> copy_job(const Memory& to, const Memory& from, std::size_t start, std::size_t most_bytes) {
  const std::size_t size_bytes = std::min(most_bytes, to.size_bytes() - start);
  const fgpu_array target = to.part(start, size_bytes);
  const fgpu_array source = from.part(start, size_bytes);
  Owned<fgpu_job> job = new_job();
  check(fgpu_job_copy(job.get(), &target, &source));
  return job;
}

bool is_variable(const Memory& memory) {
  const Lock lock(process().mutex);
  return memory.start() != 0 && !process().allocations.contains(memory.start());
}

void upload(const Memory& to, const Memory& from, Order order) {
  // Each write to a variable reads all of it back.
  const std::size_t chunk_bytes =
      to.size_bytes() <= kChunkBytes || is_variable(to) ? to.size_bytes() : kChunkBytes;
  if (chunk_bytes < to.size_bytes() && to.is_all_of_its_buffer()) {
    // No one piece overwrites all that may have been lost.
    check(fgpu_buffer_revive(to.whole().buffer));
  }
  std::size_t start = 0;
  for (; start + chunk_bytes < to.size_bytes(); start += chunk_bytes) {
    submit(copy_job(to, from, start, chunk_bytes).get());
  }
  finish_copy(copy_job(to, from, start, chunk_bytes), to, from, order);
}

void download(const Memory& to, const Memory& from) {
  begin_wait();
  std::deque<Owned<fgpu_job>> under_way;
  for (std::size_t start = 0; start < to.size_bytes() || !under_way.empty(); under_way.pop_front()) {
    for (; start < to.size_bytes() && under_way.size() < kChunksAhead; start += kChunkBytes) {
      submit(under_way.emplace_back(copy_job(to, from, start, kChunkBytes)).get());
    }
    check(fgpu_job_wait(under_way.front().get(), FGPU_FOREVER));
  }
  end_wait();
}

template <typename To, typename From>
Result copy_call(To to, From from, std::size_t size_bytes, Order order = {}) {
  const auto memory_of = [&](auto place) {
    if constexpr (std::is_pointer_v<decltype(place)>) {
      return Memory::on_host(place, size_bytes);
    } else {
      return Memory::at_address(place, size_bytes);
    }
  };
  return call_in_context([&] {
    if (size_bytes != 0) {
      copy_linear(memory_of(to), memory_of(from), order);
    }
  });
}

Result unified_copy_call(Address to, Address from, std::size_t size_bytes, Order order) {
  return call_in_context([&] {
    if (size_bytes != 0) {
      copy_linear(Memory::unified(to, size_bytes), Memory::unified(from, size_bytes), order);
    }
  });
}

template <typename Element>
Result fill_call(Address to, Element value, std::size_t count, Handle stream = 0) {
  return call_in_context([&] {
    if (count != 0) {
      fill_linear(Memory::at_address(to, product(count, sizeof value)), value, sizeof value, stream);
    }
  });
}

}  // namespace

Memory Memory::from(const fgpu_array& found, Address address, std::size_t size_bytes) {
  Memory memory;
  memory.buffer_.reset(found.buffer);
  if (size_bytes > found.count) {
    throw Refusal(Result::invalid_value, std::to_string(size_bytes) + " bytes from offset " +
                                             std::to_string(found.offset_bytes) +
                                             " run past the end of an allocation, which has " +
                                             std::to_string(found.count) + " from there");
  }
  memory.array_ = found;
  memory.array_.count = size_bytes;
  memory.start_ = found.buffer != nullptr ? address - found.offset_bytes : 0;
  return memory;
}

Memory Memory::at_address(Address address, std::size_t size_bytes) {
  fgpu_array found{};
  if (fgpu_array_at(address, &found) != FGPU_OK) {
    throw Refusal(Result::invalid_value, fgpu_last_error());
  }
  return from(found, address, size_bytes);
}

Memory Memory::on_host(const void* data, std::size_t size_bytes) {
  Memory memory;
  memory.array_ = {.host = const_cast<std::uint8_t*>(&result_at(static_cast<const std::uint8_t*>(data))),
                   .count = size_bytes};
  memory.is_ordinary_ = fgpu_is_shared(data, size_bytes) == 0;
  return memory;
}

Memory Memory::unified(Address address, std::size_t size_bytes) {
  fgpu_array found{};
  return fgpu_array_at(address, &found) == FGPU_OK
             ? from(found, address, size_bytes)
             : on_host(reinterpret_cast<const void*>(address), size_bytes);
}

fgpu_array Memory::part(std::size_t offset_bytes, std::size_t size_bytes) const {
  return buffer_ ? fgpu_array{nullptr, buffer_.get(), array_.offset_bytes + offset_bytes, size_bytes}
                 : fgpu_array{host() + offset_bytes, nullptr, 0, size_bytes};
}

void copy_linear(const Memory& to, const Memory& from, Order order) {
  find_stream(order.stream);
  if (to.is_ordinary()) {
    download(to, from);
  } else if (from.is_ordinary()) {
    upload(to, from, order);
  } else {
    finish_copy(copy_job(to, from, 0, to.size_bytes()), to, from, order);
  }
  after_copy(to, from, to.is_all_of_its_buffer());
}

void after_copy(const Memory& to, const Memory& from, bool is_whole) {
  if (to.host() != nullptr) {
    check_source(from.start(), from.whole().buffer);
  }
  after_write(to.start(), to.whole().buffer, is_whole);
}

void finish_copy(Owned<fgpu_job> job, const Memory& to, const Memory& from, Order order) {
  if (order.is_async || (to.host() == nullptr && (from.host() == nullptr || from.is_ordinary()))) {
    queue(std::move(job), order.stream);
    return;
  }
  begin_wait();
  submit(job.get());
  check(fgpu_job_wait(job.get(), FGPU_FOREVER));
  end_wait();
}

fgpu_array as_elements(const Memory& memory, std::size_t element_bytes) {
  fgpu_array array = memory.whole();
  array.count /= element_bytes;
  array.dtype = element_bytes == 1 ? FGPU_UINT8 : element_bytes == 2 ? FGPU_UINT16 : FGPU_UINT32;
  return array;
}

void fill_linear(const Memory& to, std::uint32_t value, std::size_t element_bytes, Handle stream) {
  const fgpu_strided target{as_elements(to, element_bytes)};
  Owned<fgpu_job> job = new_job();
  if (to.host() == nullptr) {
    check(fgpu_job_fill(job.get(), &target.array, &value));
  } else {
    const fgpu_box row{to.size_bytes(), 1, 1};
    check(fgpu_job_fill_strided(job.get(), &target, &value, &row));
  }
  queue(std::move(job), stream);
  after_write(to.start(), to.whole().buffer, to.is_all_of_its_buffer());
}

std::size_t product(std::size_t count, std::size_t each_bytes) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 60;
  if (each_bytes != 0 && count > kMostBytes / each_bytes) {
    throw Refusal(Result::invalid_value, "a size is larger than any memory");
  }
  return count * each_bytes;
}

}  // namespace fgpu::dropin

using namespace fgpu::dropin;

FGPU_DRIVER cuMemcpyHtoD_v2(Address to, const void* from, std::size_t size_bytes) {
  return copy_call(to, from, size_bytes);
}

FGPU_DRIVER cuMemcpyDtoH_v2(void* to, Address from, std::size_t size_bytes) {
  return copy_call(to, from, size_bytes);
}

FGPU_DRIVER cuMemcpyDtoD_v2(Address to, Address from, std::size_t size_bytes) {
  return copy_call(to, from, size_bytes);
}

FGPU_DRIVER cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t size_bytes, Handle stream) {
  return copy_call(to, from, size_bytes, {stream, true});
}

FGPU_DRIVER cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t size_bytes, Handle stream) {
  return copy_call(to, from, size_bytes, {stream, true});
}

FGPU_DRIVER cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t size_bytes, Handle stream) {
  return copy_call(to, from, size_bytes, {stream, true});
}

FGPU_DRIVER cuMemcpyPeer(Address to, Handle /*to_context*/, Address from, Handle /*from_context*/,
                         std::size_t size_bytes) {
  return copy_call(to, from, size_bytes);
}

FGPU_DRIVER cuMemcpyPeerAsync(Address to, Handle /*to_context*/, Address from, Handle /*from_context*/,
                              std::size_t size_bytes, Handle stream) {
  return copy_call(to, from, size_bytes, {stream, true});
}

FGPU_DRIVER cuMemcpy(Address to, Address from, std::size_t size_bytes) {
  return unified_copy_call(to, from, size_bytes, {});
}

FGPU_DRIVER cuMemcpyAsync(Address to, Address from, std::size_t size_bytes, Handle stream) {
  return unified_copy_call(to, from, size_bytes, {stream, true});
}

FGPU_DRIVER cuMemsetD8_v2(Address to, std::uint8_t value, std::size_t count) {
  return fill_call(to, value, count);
}

FGPU_DRIVER cuMemsetD8Async(Address to, std::uint8_t value, std::size_t count, Handle stream) {
  return fill_call(to, value, count, stream);
}

FGPU_DRIVER cuMemsetD16_v2(Address to, std::uint16_t value, std::size_t count) {
  return fill_call(to, value, count);
}

FGPU_DRIVER cuMemsetD16Async(Address to, std::uint16_t value, std::size_t count, Handle stream) {
  return fill_call(to, value, count, stream);
}

FGPU_DRIVER cuMemsetD32_v2(Address to, std::uint32_t value, std::size_t count) {
  return fill_call(to, value, count);
}

FGPU_DRIVER cuMemsetD32Async(Address to, std::uint32_t value, std::size_t count, Handle stream) {
  return fill_call(to, value, count, stream);
}
