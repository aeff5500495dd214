#pragma once

#include "protocol/bytes.hpp"

namespace fgpu::test {

/// The headers of a baseline JPEG in one component, and no tables, so that no decoder can make pixels of it.
inline Bytes grey_jpeg_headers(std::uint8_t width, std::uint8_t height) {
  return {0xff, 0xd8,                                                             // start of image
          0xff, 0xc0, 0, 11, 8, 0, height, 0, width, 1, 1, 0x11, 0,               // frame
          0xff, 0xda, 0, 8,  1, 1, 0,      0, 63,    0, 0, 0,    0, 0xff, 0xd9};  // scan
}

}  // namespace fgpu::test
