#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "client-lib/image/codecs/colour.hpp"

namespace fgpu::codecs {

/// From a profile to sRGB, for pixels of one mode. Threads may share one.
class IccTransform {
 public:
  /// Null if there is nothing to do: the profile is as good as sRGB, or cannot be used. The caller holds a
  /// ForkDelay.
  static std::unique_ptr<IccTransform> make(ByteView icc, ColourSpace space, Mode mode);

  /// Set if curves and a matrix give the same colours.
  [[nodiscard]] const std::optional<MatrixProfile>& matrix() const { return matrix_; }

  /// For a grey or RGB profile.
  void convert(std::span<std::uint8_t> pixels) const;

  /// For a CMYK profile. `inks` are as a JPEG stores them, with 255 for no ink.
  void convert_cmyk(ByteView inks, std::uint8_t* rgb) const;

 private:
  Mode mode_ = Mode::rgb;
  std::shared_ptr<void> transform_;  // Null for a grey profile, which needs only `greys_`.
  std::array<std::uint8_t, 256> greys_{};
  std::optional<MatrixProfile> matrix_;
};

/// Whether the bytes start as a whole profile for that colour space does.
bool is_profile_for(ByteView icc, ColourSpace space);

/// As IccTransform::make(), but remembered.
std::shared_ptr<const IccTransform> transform_for(const Header& header);

}  // namespace fgpu::codecs
