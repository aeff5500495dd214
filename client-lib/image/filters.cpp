#include <cmath>

#include "client-lib/image/steps.hpp"
#include "protocol/error.hpp"
#include "protocol/ops/image_tables.hpp"

namespace fgpu::image {
namespace {

constexpr std::uint32_t kBlurPasses = 3;
constexpr double kMaxBlurRadius = 100'000;

/// The radius of the box whose three passes have this standard deviation, by Gwosdek and others' extended box
/// filter. Which of it is in float decides the last bit.
float box_radius(float deviation) {
  const float variance = deviation * deviation / kBlurPasses;
  const auto width = static_cast<float>(std::sqrt(12.0 * variance + 1));
  const auto whole = static_cast<float>(std::floor((width - 1.0) / 2));
  return whole + (2 * whole + 1) * (whole * (whole + 1) - 3 * variance) /
                     (6 * (variance - (whole + 1) * (whole + 1)));
}

Image blur_axis(Image image, wire::Axis axis, double deviation) {
  const float radius = box_radius(checked_float(deviation, "radius", 0, kMaxBlurRadius));
  if (radius <= 0) {
    return image;
  }
  wire::BoxBlurT box{
      {}, axis, static_cast<std::uint32_t>(radius), static_cast<std::uint32_t>((1 << 24) / (radius * 2 + 1))};
  box.passes = kBlurPasses * (box.radius + 1) <= kMaxBlurReach ? kBlurPasses : 1;
  for (std::uint32_t done = 0; done < kBlurPasses; done += box.passes) {
    image = step(image, box);
  }
  return image;
}

}  // namespace

float checked_float(double value, std::string_view name, double least, double most) {
  if (std::isnan(value) || value < least || value > most) {
    fail(Status::invalid_argument, "{} must be from {} to {}, not {}", name, least, most, value);
  }
  return static_cast<float>(value);
}

Image gaussian_blur(const Image& image, double radius_x, double radius_y) {
  return blur_axis(blur_axis(image, wire::Axis::x, radius_x), wire::Axis::y, radius_y);
}

Image unsharp_mask(const Image& image, double radius, std::int32_t percent, std::int32_t threshold) {
  return step(image, wire::SharpenT{{}, percent, threshold}, gaussian_blur(image, radius, radius).node);
}

Image convolve(const Image& image, Size size, const double* weights, double scale, double offset) {
  for (const std::int64_t side : {size.width, size.height}) {
    if (side % 2 != 1 || side > kMaxConvolutionSide) {
      fail(Status::invalid_argument, "a convolution's sides must be 1, 3, 5, 7 or 9, not {}", side);
    }
  }
  const float divisor = checked_float(scale, "scale");
  if (divisor == 0) {
    fail(Status::invalid_argument, "a convolution's scale cannot be 0; for weights that sum to 0, give 1");
  }
  std::vector<float> scaled(size.width * size.height);
  for (float& weight : scaled) {
    weight = checked_float(*weights++, "a weight") / divisor;
  }
  return step(image,
              wire::ConvolveT{{},
                              static_cast<std::uint32_t>(size.width),
                              static_cast<std::uint32_t>(size.height),
                              checked_float(offset, "offset")},
              table_node(table_of<float>(scaled)));
}

}  // namespace fgpu::image
