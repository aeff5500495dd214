#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace demo {

/// Rows of 8-bit red, green and blue, from the top left.
struct Picture {
  /// Black.
  Picture(std::size_t width, std::size_t height);

  [[nodiscard]] std::uint8_t* pixel(std::size_t x, std::size_t y) { return &rgb[3 * (y * width + x)]; }

  std::size_t width;
  std::size_t height;
  std::vector<std::uint8_t> rgb;
};

/// Reads a JPEG, PNG or WebP as upright sRGB. What is transparent becomes white.
Picture load_picture(const std::string& path);

void save_png(const Picture& picture, const std::string& path);

/// Hills and a sun above a strip of all hues and a strip of greys.
Picture draw_picture();

}  // namespace demo
