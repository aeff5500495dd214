#include "client-lib/image/codecs/icc_transform.hpp"

#include <lcms2.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "client-lib/image/codecs/fields.hpp"

namespace fgpu::codecs {
namespace {

using OpenProfile = std::unique_ptr<void, decltype([](void* profile) { cmsCloseProfile(profile); })>;
using Matrix = std::array<std::array<double, 3>, 3>;

constexpr std::array kColorantTags{cmsSigRedColorantTag, cmsSigGreenColorantTag, cmsSigBlueColorantTag};
constexpr std::array kCurveTags{cmsSigRedTRCTag, cmsSigGreenTRCTag, cmsSigBlueTRCTag};

/// Null on failure.
std::shared_ptr<void> link(void* from, cmsUInt32Number from_type, void* srgb, cmsUInt32Number to_type,
                           cmsUInt32Number flags = 0) {
  void* transform = cmsCreateTransform(from, from_type, srgb, to_type, INTENT_PERCEPTUAL, flags);
  return transform == nullptr ? nullptr : std::shared_ptr<void>(transform, cmsDeleteTransform);
}

/// RGB pixels, by the profile's own arithmetic, which is also the quickest to set up. Empty on failure.
Bytes exact_srgb(void* from, cmsUInt32Number from_type, void* srgb, ByteView samples) {
  const auto transform = link(from, from_type, srgb, TYPE_RGB_8, cmsFLAGS_NOOPTIMIZE);
  if (!transform) {
    return {};
  }
  const std::size_t count = samples.size() / T_CHANNELS(from_type);
  Bytes converted(count * 3);
  cmsDoTransform(transform.get(), samples.data(), converted.data(), count);
  return converted;
}

/// Every grey, and a grid through the cube.
Bytes trial_colours() {
  Bytes colours;
  for (int level = 0; level < 256; ++level) {
    colours.insert(colours.end(), 3, level);
  }
  for (int point = 0; point < 9 * 9 * 9; ++point) {
    for (const int step : {point % 9, point / 9 % 9, point / 81}) {
      colours.push_back(std::min(step * 32, 255));
    }
  }
  return colours;
}

bool within_a_level(ByteView one, ByteView other) {
  return std::ranges::equal(one, other, [](int a, int b) { return std::abs(a - b) <= 1; });
}

/// Each row is a primary's XYZ.
std::optional<Matrix> primaries_of(void* profile) {
  Matrix primaries{};
  for (std::size_t row = 0; row < 3; ++row) {
    const auto* xyz = static_cast<const cmsCIEXYZ*>(cmsReadTag(profile, kColorantTags[row]));
    if (xyz == nullptr) {
      return std::nullopt;
    }
    primaries[row] = {xyz->X, xyz->Y, xyz->Z};
  }
  return primaries;
}

double determinant(const Matrix& m) {
  return m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
         m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
         m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
}

std::optional<MatrixProfile> read_matrix(void* profile, void* srgb) {
  const auto from = primaries_of(profile);
  const auto to = primaries_of(srgb);
  if (!from || !to || cmsIsCLUT(profile, INTENT_PERCEPTUAL, LCMS_USED_AS_INPUT) != 0) {
    return std::nullopt;
  }
  MatrixProfile result{};
  for (std::size_t input = 0; input < 3; ++input) {
    const auto* curve = static_cast<const cmsToneCurve*>(cmsReadTag(profile, kCurveTags[input]));
    if (curve == nullptr) {
      return std::nullopt;
    }
    for (std::size_t level = 0; level < 256; ++level) {
      result.curves[input][level] = cmsEvalToneCurveFloat(curve, static_cast<float>(level) / 255);
    }
    // Cramer's rule gives the mix of sRGB's primaries that makes this one.
    for (std::size_t output = 0; output < 3; ++output) {
      Matrix replaced = *to;
      replaced[output] = (*from)[input];
      result.matrix[3 * output + input] = static_cast<float>(determinant(replaced) / determinant(*to));
    }
  }
  return result;
}

/// Empty if the profile's numbers are not finite.
Bytes apply_matrix(const MatrixProfile& profile, ByteView colours) {
  Bytes converted(colours.size());
  for (std::size_t index = 0; index < colours.size(); ++index) {
    const std::size_t output = index % 3;
    float linear = 0;
    for (std::size_t input = 0; input < 3; ++input) {
      linear += profile.matrix[3 * output + input] * profile.curves[input][colours[index - output + input]];
    }
    if (!std::isfinite(linear)) {
      return {};
    }
    const double light = std::clamp<double>(linear, 0, 1);
    const double coded = light <= 0.0031308 ? 12.92 * light : 1.055 * std::pow(light, 1 / 2.4) - 0.055;
    converted[index] = std::lround(255 * coded);
  }
  return converted;
}

}  // namespace

bool is_profile_for(ByteView icc, ColourSpace space) {
  constexpr std::array<std::string_view, 3> kNames{"GRAY", "RGB ", "CMYK"};
  constexpr std::size_t kHeaderBytes = 132;
  return icc.size() >= kHeaderBytes && big_endian(icc, 0, 4) <= icc.size() && has_at(icc, 36, "acsp") &&
         has_at(icc, 16, kNames.at(static_cast<std::size_t>(space)));
}

std::unique_ptr<IccTransform> IccTransform::make(ByteView icc, ColourSpace space, Mode mode) {
  const OpenProfile profile(cmsOpenProfileFromMem(icc.data(), icc.size()));
  const OpenProfile srgb(cmsCreate_sRGBProfile());
  if (!profile || !srgb) {
    return nullptr;
  }
  auto made = std::make_unique<IccTransform>();
  made->mode_ = mode;
  if (space == ColourSpace::grey) {
    Bytes ramp(256);
    std::iota(ramp.begin(), ramp.end(), 0);
    const Bytes converted = exact_srgb(profile.get(), TYPE_GRAY_8, srgb.get(), ramp);
    if (converted.empty()) {
      return nullptr;
    }
    for (const std::size_t level : ramp) {
      made->greys_[level] = converted[3 * level + 1];
    }
    return within_a_level(made->greys_, ramp) ? nullptr : std::move(made);
  }
  if (space == ColourSpace::cmyk) {
    made->transform_ = link(profile.get(), TYPE_CMYK_8_REV, srgb.get(), TYPE_RGB_8);
  } else {
    const Bytes colours = trial_colours();
    const Bytes converted = exact_srgb(profile.get(), TYPE_RGB_8, srgb.get(), colours);
    if (converted.empty() || within_a_level(converted, colours)) {
      return nullptr;
    }
    // A profile whose black is not zero needs more than its curves and matrix.
    const auto matrix = read_matrix(profile.get(), srgb.get());
    if (matrix && within_a_level(apply_matrix(*matrix, colours), converted)) {
      made->matrix_ = matrix;
    }
    const cmsUInt32Number type = mode == Mode::rgba ? TYPE_RGBA_8 : TYPE_RGB_8;
    made->transform_ = link(profile.get(), type, srgb.get(), type);
  }
  return made->transform_ ? std::move(made) : nullptr;
}

void IccTransform::convert(std::span<std::uint8_t> pixels) const {
  const std::size_t pixel_bytes = channels(mode_);
  if (!transform_) {
    for (std::size_t start = 0; start < pixels.size(); start += pixel_bytes) {
      std::fill_n(&pixels[start], std::min<std::size_t>(pixel_bytes, 3), greys_[pixels[start]]);
    }
    return;
  }
  // Little CMS counts in 32 bits.
  const std::size_t run_bytes = pixel_bytes << 24;
  for (std::size_t start = 0; start < pixels.size(); start += run_bytes) {
    cmsDoTransform(transform_.get(), &pixels[start], &pixels[start],
                   std::min(run_bytes, pixels.size() - start) / pixel_bytes);
  }
}

void IccTransform::convert_cmyk(ByteView inks, std::uint8_t* rgb) const {
  cmsDoTransform(transform_.get(), inks.data(), rgb, inks.size() / 4);
}

}  // namespace fgpu::codecs
