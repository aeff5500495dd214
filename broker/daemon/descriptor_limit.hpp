#pragma once

#include <algorithm>
#include <cstdint>

#include "protocol/descriptor.hpp"

namespace fgpu {

inline constexpr int kReservedDescriptors = 32;
inline constexpr int kOwnDescriptors = 32;
/// While it attaches: its lifeline, its control connection, its ring twice, and both ends of its doorbell.
inline constexpr int kDescriptorsPerClient = 6;

/// How many clients a broker has room for, with that limit on open descriptors.
[[nodiscard]] inline std::uint32_t clients_within(int limit) {
  return std::max(0, (limit - kReservedDescriptors - kOwnDescriptors) / kDescriptorsPerClient);
}

/// Raises the limit on open descriptors as far as allowed. Throws if it has no room for a client.
void raise_descriptor_limit();

[[nodiscard]] std::uint32_t clients_within_descriptor_limit();

/// A non-blocking connection. Empty, with errno set, if there is none. Unlike ZeroMQ's, it may take one of
/// the last descriptors, so that the peer can be told why it is refused.
Descriptor accept_connection(int listener);

/// Whether so new a descriptor is one of those kept for engines, compilers and segments.
[[nodiscard]] bool is_reserved_descriptor(int descriptor);

}  // namespace fgpu
