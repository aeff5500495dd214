#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <forkgpu/image.hpp>

#include "examples/prefork/picture.hpp"
#include "tests/support/broker.hpp"
#include "tests/support/catch.hpp"
#include "tests/tools/test_data.hpp"

namespace fgpu::test {
namespace {

// The reference: float64, from the chromaticities of sRGB and the CIE's own form of L*a*b*. It shares no
// matrix with the kernel.

using Vector = std::array<double, 3>;
using Columns = std::array<Vector, 3>;

constexpr Vector kWhite{0.95047, 1, 1.08883};
constexpr Columns kPrimaries{{{0.64, 0.33, 0.03}, {0.30, 0.60, 0.10}, {0.15, 0.06, 0.79}}};
constexpr double kEpsilon = 216.0 / 24389;
constexpr double kKappa = 24389.0 / 27;

double volume(const Vector& u, const Vector& v, const Vector& w) {
  return u[0] * (v[1] * w[2] - v[2] * w[1]) - u[1] * (v[0] * w[2] - v[2] * w[0]) +
         u[2] * (v[0] * w[1] - v[1] * w[0]);
}

/// How much of each primary makes the colour, by Cramer's rule.
Vector amounts_of_primaries(const Vector& xyz) {
  const auto& [red, green, blue] = kPrimaries;
  const double whole = volume(red, green, blue);
  return {volume(xyz, green, blue) / whole, volume(red, xyz, blue) / whole, volume(red, green, xyz) / whole};
}

Vector reference_shift(const std::uint8_t* rgb, const Vector& shift) {
  static const Vector in_white = amounts_of_primaries(kWhite);
  Vector xyz{};
  for (std::size_t primary = 0; primary < 3; ++primary) {
    const double value = rgb[primary] / 255.0;
    const double light = value > 0.04045 ? std::pow((value + 0.055) / 1.055, 2.4) : value / 12.92;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      xyz[axis] += light * in_white[primary] * kPrimaries[primary][axis];
    }
  }
  const Vector f_shift{shift[0] / 116 + shift[1] / 500, shift[0] / 116, shift[0] / 116 - shift[2] / 200};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const double relative = xyz[axis] / kWhite[axis];
    const double f =
        (relative > kEpsilon ? std::cbrt(relative) : (kKappa * relative + 16) / 116) + f_shift[axis];
    xyz[axis] = kWhite[axis] * (f * f * f > kEpsilon ? f * f * f : (116 * f - 16) / kKappa);
  }
  Vector levels = amounts_of_primaries(xyz);
  for (std::size_t primary = 0; primary < 3; ++primary) {
    const double light = std::clamp(levels[primary] / in_white[primary], 0.0, 1.0);
    levels[primary] = 255 * (light > 0.0031308 ? 1.055 * std::pow(light, 1 / 2.4) - 0.055 : 12.92 * light);
  }
  return levels;
}

void check_shifted(const demo::Picture& original, const std::string& output, const Vector& shift) {
  const demo::Picture shifted = demo::load_picture(output);
  REQUIRE(shifted.width == original.width);
  REQUIRE(shifted.height == original.height);
  double worst_levels = 0;
  for (std::size_t i = 0; i < original.rgb.size(); i += 3) {
    const Vector expected = reference_shift(&original.rgb[i], shift);
    for (std::size_t channel = 0; channel < 3; ++channel) {
      worst_levels = std::max(worst_levels, std::abs(shifted.rgb[i + channel] - expected[channel]));
    }
  }
  // Half a level of this is the rounding to a byte.
  CHECK(worst_levels < 0.6);
}

Finished run_demo(std::vector<std::string> arguments, const std::vector<std::string>& environment) {
  arguments.insert(arguments.begin(), {installed("bin/forkgpu-demo"), "--seconds=0.05", "--workers=3"});
  return run(arguments, environment);
}

TEST_CASE("the demo starts a private broker and shifts the picture that it draws") {
  if (std::filesystem::exists("/run/forkgpu")) {
    SKIP_TEST("this host has a broker service, which the demo would use");
  }
  const TemporaryFolder folder;
  const Finished result =
      run_demo({"--output", folder / "out.png", "--shift=8,-30,12"},
               {"FORKGPU_DIR", "XDG_RUNTIME_DIR=" + folder.path(), "FORKGPU_DEVICE=" + test_device()});
  CHECK(run({installed("bin/forkgpu"), "--dir", folder / "forkgpu", "stop"}).exit_code == 0);

  INFO(result.errors);
  REQUIRE(result.exit_code == 0);
  CHECK_THAT(result.output, contains("on " + test_device()));
  CHECK_THAT(result.output, contains("photos a second"));
  const TestBroker for_reading;
  check_shifted(demo::draw_picture(), folder / "out.png", {8, -30, 12});
}

TEST_CASE("the demo's forked workers shift a real photo as a float64 reference does") {
  const std::string photo = test_data("exif/Landscape_1.jpg");
  if (photo.empty()) {
    SKIP_TEST("FORKGPU_TEST_DATA names no folder with exif/Landscape_1.jpg");
  }
  const TestBroker broker;
  const TemporaryFolder folder;
  const Finished result = run_demo({photo, "--output", folder / "out.png", "--shift=-10,20,-25"},
                                   {"FORKGPU_DIR=" + broker.dir()});
  INFO(result.errors);
  REQUIRE(result.exit_code == 0);
  check_shifted(demo::load_picture(photo), folder / "out.png", {-10, 20, -25});
}

TEST_CASE("the demo reads grey and transparent pictures as RGB on white") {
  using Levels = std::vector<std::uint8_t>;
  const TestBroker broker;
  const TemporaryFolder folder;
  const auto loaded = [&](const Levels& levels, fgpu_image_mode mode) {
    forkgpu::Image::from_array(levels, {2, 1}, mode).save(folder / "in.png");
    return demo::load_picture(folder / "in.png").rgb;
  };
  CHECK(loaded({90, 7}, FGPU_IMAGE_L) == Levels{90, 90, 90, 7, 7, 7});
  CHECK(loaded({10, 20, 30, 255, 10, 20, 30, 0}, FGPU_IMAGE_RGBA) == Levels{10, 20, 30, 255, 255, 255});
}

TEST_CASE("the demo fails when it cannot read the photo or write the picture") {
  const TestBroker broker;
  const TemporaryFolder folder;

  const Finished unread = run_demo({folder / "absent.jpg"}, {"FORKGPU_DIR=" + broker.dir()});
  CHECK(unread.exit_code == 1);
  CHECK_THAT(unread.errors, contains("absent.jpg\": No such file"));

  const Finished unwritten =
      run_demo({"--output", folder / "absent/out.png"}, {"FORKGPU_DIR=" + broker.dir()});
  CHECK(unwritten.exit_code == 1);
  CHECK_THAT(unwritten.errors, contains("absent/out.png") && contains("No such file"));
  CHECK_THAT(unwritten.output, !contains("Wrote"));
}

}  // namespace
}  // namespace fgpu::test
