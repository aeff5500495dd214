#pragma once

#include <array>
#include <optional>

#include "client-lib/image/node.hpp"
#include "forkgpu/image.h"

namespace fgpu::codecs {
struct MatrixProfile;
}

// Each step of image.h, as operations of image.fbs. Any number may be as the caller gave it.
namespace fgpu::image {

struct Size {
  std::int64_t width;
  std::int64_t height;
};

/// Left, top, right and bottom.
using Box = std::array<double, 4>;
using Centering = std::array<double, 2>;

// resize.cpp
Image resize(const Image& image, Size size, fgpu_image_filter filter, std::optional<Box> box = std::nullopt);
Image thumbnail(const Image& image, Size size, fgpu_image_filter filter);
Image fit(const Image& image, Size size, fgpu_image_filter filter, double bleed, Centering centering);
/// The first channel is the colour's lowest byte.
Image pad(const Image& image, Size size, fgpu_image_filter filter, std::uint32_t colour, Centering centering);

// rearrange.cpp
Image window(const Image& image, std::int32_t left, std::int32_t top, Size size, std::uint32_t fill = 0);
Image transpose(const Image& image, fgpu_image_turn turn);
Image composite(const Image& image, const Image& overlay, std::int32_t left, std::int32_t top);

// filters.cpp
Image gaussian_blur(const Image& image, double radius_x, double radius_y);
Image unsharp_mask(const Image& image, double radius, std::int32_t percent, std::int32_t threshold);
Image convolve(const Image& image, Size size, const double* weights, double scale, double offset);

// levels.cpp
Image convert(const Image& image, std::int64_t channels);
/// An image with no alpha stays as it is.
Image apply_alpha(const Image& image, wire::AlphaUse use);
Image point(const Image& image, ByteView table);
Image brightness(const Image& image, double factor);
Image contrast(const Image& image, double factor);
Image saturation(const Image& image, double factor);
Image shift_lab(const Image& image, double l, double a, double b);
Image mix_colours(const Image& image, const codecs::MatrixProfile& profile);

// kernel_step.cpp
Image apply_kernel(const Image& image, const fgpu_image_kernel& kernel);

/// Throws, naming the argument, unless it is from `least` to `most`.
float checked_float(double value, std::string_view name, double least = -1e30, double most = 1e30);

}  // namespace fgpu::image
