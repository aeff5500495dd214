#pragma once

#include <cstdint>

#include "wire/image_generated.h"

namespace fgpu {

/// With these, a position, a row's bytes and a pixel's index all fit an int.
inline constexpr std::uint32_t kMaxImageSide = 1 << 20;
inline constexpr std::uint64_t kMaxImagePixels = (std::uint64_t{1} << 31) - 1;

inline constexpr std::uint32_t kMaxConvolutionSide = 9;

/// Throws, saying which limit the shape passes.
void check_image_shape(std::int64_t width, std::int64_t height, std::int64_t channels);

inline std::uint64_t pixels_of(const wire::ImageShape& shape) {
  return std::uint64_t{shape.width()} * shape.height();
}

inline std::uint64_t bytes_of(const wire::ImageShape& shape) { return pixels_of(shape) * shape.channels(); }

/// What one of a step's places must be.
struct ImageOperand {
  std::uint64_t size_bytes = 0;
  std::uint32_t alignment_bytes = 1;
};

struct ImageOperands {
  /// A histogram's is its input's.
  wire::ImageShape result;
  ImageOperand to;
  ImageOperand from;
  /// Empty if the step has none.
  ImageOperand second;

  /// Throws unless the places are of these sizes.
  void check_sizes(std::uint64_t to_bytes, std::uint64_t from_bytes, std::uint64_t second_bytes) const;
};

/// Checks all of a step's fields. The work of a step that passes is within a constant factor of its
/// operands' sizes.
ImageOperands image_operands(const wire::ImageStep& step);

/// Calls `use` with the step's operation, and returns whether it has one that this version knows.
template <typename Use>
bool visit_operation(const wire::ImageStep& step, Use use) {
  const auto any_of = [&](const auto*... operation) {
    return ((operation != nullptr && (use(*operation), true)) || ...);
  };
  return any_of(step.operation_as_Resample(), step.operation_as_BoxBlur(), step.operation_as_Rearrange(),
                step.operation_as_ChangeMode(), step.operation_as_ApplyAlpha(), step.operation_as_LookUp(),
                step.operation_as_Contrast(), step.operation_as_Saturate(), step.operation_as_Sharpen(),
                step.operation_as_Convolve(), step.operation_as_Composite(), step.operation_as_ShiftLab(),
                step.operation_as_MixColours(), step.operation_as_Histogram());
}

}  // namespace fgpu
