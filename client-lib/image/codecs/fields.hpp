#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "protocol/bytes.hpp"

// Fields of a file. The caller has checked that a number lies within the bytes.
namespace fgpu::codecs {

inline std::uint32_t big_endian(ByteView bytes, std::size_t offset, std::size_t size_bytes) {
  std::uint32_t value = 0;
  for (const std::uint8_t byte : bytes.subspan(offset, size_bytes)) {
    value = value << 8 | byte;
  }
  return value;
}

inline std::uint32_t little_endian(ByteView bytes, std::size_t offset, std::size_t size_bytes) {
  std::uint32_t value = 0;
  for (std::size_t index = size_bytes; index-- > 0;) {
    value = value << 8 | bytes[offset + index];
  }
  return value;
}

inline bool has_at(ByteView bytes, std::size_t offset, std::string_view text) {
  return offset <= bytes.size() && as_text(bytes).substr(offset).starts_with(text);
}

inline bool starts_with(ByteView bytes, std::string_view text) { return has_at(bytes, 0, text); }

inline Bytes copy_of(ByteView bytes) { return {bytes.begin(), bytes.end()}; }

inline void append(Bytes& bytes, ByteView more) { bytes.insert(bytes.end(), more.begin(), more.end()); }

}  // namespace fgpu::codecs
