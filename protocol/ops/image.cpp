#include "protocol/ops/image.hpp"

#include <cmath>
#include <cstdlib>

#include "protocol/error.hpp"
#include "protocol/ops/image_tables.hpp"

namespace fgpu {
namespace {

using wire::ImageShape;

void require(bool condition, std::string_view rule) {
  if (!condition) {
    fail(Status::invalid_argument, "{}", rule);
  }
}

const ImageShape& checked(const ImageShape* shape) {
  require(shape != nullptr, "an image step lacks a shape");
  check_image_shape(shape->width(), shape->height(), shape->channels());
  return *shape;
}

void check_position(std::int64_t left, std::int64_t top) {
  constexpr std::int64_t kFurthest = 1 << 30;
  if (std::abs(left) > kFurthest || std::abs(top) > kFurthest) {
    fail(Status::invalid_argument, "the position ({}, {}) is more than {} pixels from the image", left, top,
         kFurthest);
  }
}

void check_axis(wire::Axis axis) { require(axis <= wire::Axis::MAX, "an image has only two axes"); }

ImageOperands giving(const ImageShape& result, ImageOperand second = {}) {
  return {result, {bytes_of(checked(&result))}, {}, second};
}

// Each operation's description.

ImageOperands describe(const ImageShape& input, const wire::Resample& resample) {
  // The widest filter spans six input or output pixels, whichever are larger.
  constexpr std::uint64_t kMostWeightsPerPixel = 12;
  check_axis(resample.axis());
  const bool is_x = resample.axis() == wire::Axis::x;
  const std::uint64_t length = resample.length();
  const std::uint64_t weights = length * resample.taps();
  require(resample.taps() != 0 && resample.taps() % kTapsAtOnce == 0 &&
              weights <= kMostWeightsPerPixel * (length + (is_x ? input.width() : input.height())),
          "a resize has a number of weights that no filter has");
  return giving(
      {is_x ? resample.length() : input.width(), is_x ? input.height() : resample.length(), input.channels()},
      {(weights + length) * sizeof(std::int32_t), kTapsAtOnce * sizeof(std::int32_t)});
}

ImageOperands describe(const ImageShape& input, const wire::BoxBlur& blur) {
  check_axis(blur.axis());
  require(blur.radius() <= kMaxImageSide, "a blur's radius is larger than any image");
  require(blur.passes() == 1 || (blur.passes() == 3 && 3 * (blur.radius() + 1) <= kMaxBlurReach),
          "a blur has one pass, or three of a small radius");
  return giving(input);
}

ImageOperands describe(const ImageShape& input, const wire::Rearrange& window) {
  check_position(window.left(), window.top());
  return giving({window.width(), window.height(), input.channels()});
}

ImageOperands describe(const ImageShape& input, const wire::ChangeMode& change) {
  return giving({input.width(), input.height(), change.channels()});
}

ImageOperands describe(const ImageShape& input, const wire::ApplyAlpha& alpha) {
  require(input.channels() == 4 && alpha.use() <= wire::AlphaUse::MAX, "alpha cannot be applied so");
  return giving({input.width(), input.height(), alpha.use() == wire::AlphaUse::flatten_on_white ? 3U : 4U});
}

ImageOperands describe(const ImageShape& input, const wire::LookUp&) { return giving(input, {4 * kLevels}); }

ImageOperands describe(const ImageShape& input, const wire::Contrast&) {
  return giving(input, {sizeof(std::uint64_t), alignof(std::uint64_t)});
}

ImageOperands describe(const ImageShape& input, const wire::Saturate&) { return giving(input); }

ImageOperands describe(const ImageShape& input, const wire::Sharpen& sharpen) {
  require(std::abs(std::int64_t{sharpen.percent()}) <= 1'000'000, "percent must be within a million of 0");
  return giving(input, {bytes_of(input)});
}

ImageOperands describe(const ImageShape& input, const wire::Convolve& convolve) {
  for (const std::uint32_t side : {convolve.width(), convolve.height()}) {
    require(side % 2 == 1 && side <= kMaxConvolutionSide, "a convolution's sides must be 1, 3, 5, 7 or 9");
  }
  return giving(input, {convolve.width() * convolve.height() * sizeof(float), alignof(float)});
}

ImageOperands describe(const ImageShape& input, const wire::Composite& composite) {
  check_position(composite.left(), composite.top());
  return giving(input, {bytes_of(checked(composite.overlay()))});
}

ImageOperands with_colour_table(const ImageShape& input) {
  require(input.channels() != 1, "a grey image has no colours to change");
  return giving(input, {sizeof(ColourTable), alignof(ColourTable)});
}

ImageOperands describe(const ImageShape& input, const wire::ShiftLab&) { return with_colour_table(input); }

ImageOperands describe(const ImageShape& input, const wire::MixColours&) { return with_colour_table(input); }

ImageOperands describe(const ImageShape& input, const wire::Histogram&) {
  return {input, {input.channels() * kLevels * sizeof(std::uint64_t), alignof(std::uint64_t)}};
}

}  // namespace

void check_image_shape(std::int64_t width, std::int64_t height, std::int64_t channels) {
  if (width < 1 || height < 1 || width > kMaxImageSide || height > kMaxImageSide ||
      static_cast<std::uint64_t>(width * height) > kMaxImagePixels) {
    fail(Status::invalid_argument,
         "an image cannot be {} by {}: its sides are from 1 to {}, and it has at most {} pixels", width,
         height, kMaxImageSide, kMaxImagePixels);
  }
  if (channels != 1 && channels != 3 && channels != 4) {
    fail(Status::invalid_argument, "an image has 1, 3 or 4 channels (L, RGB or RGBA), not {}", channels);
  }
}

void ImageOperands::check_sizes(std::uint64_t to_bytes, std::uint64_t from_bytes,
                                std::uint64_t second_bytes) const {
  if (to_bytes != to.size_bytes || from_bytes != from.size_bytes || second_bytes != second.size_bytes) {
    fail(Status::invalid_argument,
         "an image step's output and inputs are {}, {} and {} bytes, but it takes {}, {} and {}", to_bytes,
         from_bytes, second_bytes, to.size_bytes, from.size_bytes, second.size_bytes);
  }
}

ImageOperands image_operands(const wire::ImageStep& step) {
  const ImageShape& input = checked(step.input());
  ImageOperands operands;
  require(visit_operation(step, [&](const auto& operation) { operands = describe(input, operation); }),
          "an image step is incomplete, or is unknown to this version of forkgpu");
  operands.from = {bytes_of(input)};
  return operands;
}

}  // namespace fgpu
