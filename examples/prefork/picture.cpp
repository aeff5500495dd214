#include "examples/prefork/picture.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <forkgpu/image.hpp>
#include <numbers>

namespace demo {
namespace {

using Colour = std::array<double, 3>;

Colour mix(const Colour& from, const Colour& to, double amount) {
  const double part = std::clamp(amount, 0.0, 1.0);
  return {std::lerp(from[0], to[0], part), std::lerp(from[1], to[1], part), std::lerp(from[2], to[2], part)};
}

/// The picture is 1.5 wide and 1 high.
Colour colour_at(double x, double y) {
  constexpr double kSharpEdge = 400;
  if (y > 0.94) {
    return mix({0, 0, 0}, {255, 255, 255}, x / 1.5);
  }
  if (y > 0.88) {
    const auto wave = [&](int third) {
      return 127.5 * (1 + std::cos(2 * std::numbers::pi * (x / 1.5 - third / 3.0)));
    };
    return {wave(0), wave(1), wave(2)};
  }
  Colour colour = mix({60, 130, 215}, {215, 232, 240}, y / 0.6);
  colour = mix(colour, {255, 240, 170}, (0.09 - std::hypot(x - 1.1, y - 0.24)) * kSharpEdge);
  for (int hill = 0; hill < 4; ++hill) {
    const double top =
        0.48 + 0.09 * hill + 0.05 * std::sin(4 * x + 2 * hill) + 0.012 * std::sin(13 * x + hill);
    colour = mix(colour, mix({140, 175, 170}, {30, 95, 45}, hill / 3.0), (y - top) * kSharpEdge);
  }
  return colour;
}

}  // namespace

Picture::Picture(std::size_t width, std::size_t height)
    : width(width), height(height), rgb(3 * width * height) {}

Picture load_picture(const std::string& path) {
  const forkgpu::Image photo = forkgpu::Image::open_file(path);
  Picture picture(photo.size().width, photo.size().height);
  const std::array<std::uint8_t, 3> white{255, 255, 255};
  const forkgpu::Image paper = forkgpu::Image::from_array(white, {1, 1}, FGPU_IMAGE_RGB);
  picture.rgb = paper.resize(photo.size(), FGPU_IMAGE_NEAREST).composite(photo).pixels();
  return picture;
}

void save_png(const Picture& picture, const std::string& path) {
  const forkgpu::Size size{static_cast<std::int32_t>(picture.width),
                           static_cast<std::int32_t>(picture.height)};
  const forkgpu::Image image = forkgpu::Image::from_array(picture.rgb, size, FGPU_IMAGE_RGB);
  forkgpu::ImageJob().save(image, path, {}, FGPU_IMAGE_PNG).run();
}

Picture draw_picture() {
  Picture picture(960, 640);
  const auto unit = static_cast<double>(picture.height);
  for (std::size_t y = 0; y < picture.height; ++y) {
    for (std::size_t x = 0; x < picture.width; ++x) {
      std::ranges::transform(colour_at(static_cast<double>(x) / unit, static_cast<double>(y) / unit),
                             picture.pixel(x, y),
                             [](double level) { return static_cast<std::uint8_t>(std::lround(level)); });
    }
  }
  return picture;
}

}  // namespace demo
