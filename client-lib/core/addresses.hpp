#pragma once

#include "client-lib/core/client.hpp"

// The address map. An address that the application has been given names its buffer for life, wherever later
// links put that buffer, so no other buffer may be given one that overlaps it.
namespace fgpu::client {

/// Gives it one if it has none.
std::uint64_t address_of(Client& client, Lock& lock, DeviceBuffer& buffer);

/// Of memory in a shared array.
std::uint64_t address_of_shared(const void* data);

/// The application has let go of the buffer.
void forget_address(Client& client, DeviceBuffer& buffer);

/// From an address to the end of its buffer, or of its shared array.
struct Pointee {
  DeviceBuffer* buffer;
  std::uint8_t* shared;
  /// In the buffer or the array.
  Range range;
};

/// What the address points into, or else just past.
std::optional<Pointee> find_pointee(const Client& client, std::uint64_t address);

}  // namespace fgpu::client
