#pragma once

#include "client-lib/dropin/queue.hpp"

namespace fgpu::dropin {

/// Ordinary memory goes through shared memory in pieces of this size, so that the bus moves one while this
/// thread copies another.
inline constexpr std::size_t kChunkBytes = 1 << 20;
/// How many pieces of a download are under way at once.
inline constexpr std::size_t kChunksAhead = 4;

/// Bytes on the device or on the host.
class Memory {
 public:
  /// Throws unless they lie in one allocation, variable or page-locked array.
  static Memory at_address(Address address, std::size_t size_bytes);
  static Memory on_host(const void* data, std::size_t size_bytes);
  /// Whichever the address is.
  static Memory unified(Address address, std::size_t size_bytes);

  [[nodiscard]] fgpu_array part(std::size_t offset_bytes, std::size_t size_bytes) const;
  [[nodiscard]] fgpu_array whole() const { return array_; }
  [[nodiscard]] std::size_t size_bytes() const { return array_.count; }
  [[nodiscard]] std::uint8_t* host() const { return static_cast<std::uint8_t*>(array_.host); }

  /// Host memory that the engine cannot reach.
  [[nodiscard]] bool is_ordinary() const { return is_ordinary_; }
  /// Where its allocation or variable starts, or 0 on the host.
  [[nodiscard]] Address start() const { return start_; }
  [[nodiscard]] bool is_all_of_its_buffer() const {
    return buffer_ && array_.count == fgpu_buffer_size(buffer_.get());
  }

 private:
  Memory() = default;
  static Memory from(const fgpu_array& found, Address address, std::size_t size_bytes);

  fgpu_array array_{};
  Owned<fgpu_buffer> buffer_;
  Address start_ = 0;
  bool is_ordinary_ = false;
};

/// How a copy was asked for.
struct Order {
  Handle stream = 0;
  bool is_async = false;
};

/// As in CUDA, a copy from ordinary memory returns once it has read it, and one to ordinary memory once it
/// has written it. Any other returns at once, unless it is synchronous and touches the host.
void copy_linear(const Memory& to, const Memory& from, Order order);

/// Submits the last job of a copy that writes no ordinary memory, and waits as that says.
void finish_copy(Owned<fgpu_job> job, const Memory& to, const Memory& from, Order order);

/// Tells kept memory of a copy that has been queued. `is_whole`: it writes all of an allocation that matters.
void after_copy(const Memory& to, const Memory& from, bool is_whole);

void fill_linear(const Memory& to, std::uint32_t value, std::size_t element_bytes, Handle stream);

/// The memory as elements of 1, 2 or 4 bytes.
fgpu_array as_elements(const Memory& memory, std::size_t element_bytes);

/// Throws if it overflows.
std::size_t product(std::size_t count, std::size_t each_bytes);

}  // namespace fgpu::dropin
