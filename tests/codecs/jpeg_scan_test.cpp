#include "client-lib/image/codecs/jpeg_scan.hpp"

#include <algorithm>
#include <random>

#include "client-lib/image/codecs/jpeg_layout.hpp"
#include "protocol/error.hpp"
#include "tests/codecs/samples.hpp"
#include "tests/support/catch.hpp"

namespace fgpu::test {
namespace {

using codecs::has_whole_scan;

std::vector<Bytes> bare_files() {
  std::vector<Bytes> files{made_by_libjpeg({}),
                           made_by_libjpeg({.horizontal = 1, .vertical = 2, .restart_interval = 1}),
                           made_by_libjpeg({.restart_interval = 4})};
  for (const Mode mode : {Mode::grey, Mode::rgb}) {
    for (const int quality : {1, 60, 100}) {
      for (const bool optimize : {false, true}) {
        files.push_back(encoded(mode, {.format = Format::jpeg, .quality = quality, .optimize = optimize}));
      }
    }
  }
  // Large enough to be walked in parts.
  std::mt19937 random(2);
  Bytes noise(400 * 300 * 3);
  std::ranges::generate(noise, [&] { return random() % 90; });
  for (const int quality : {85, 100}) {
    files.push_back(
        codecs::encode({noise, 400, 300, Mode::rgb}, {.format = Format::jpeg, .quality = quality}));
    REQUIRE(files.back().size() > 40'000);
  }
  for (Bytes& file : files) {
    Bytes bare;
    for (const Range& range : codecs::inspect_jpeg(file).bare_ranges) {
      const ByteView part = ByteView(file).subspan(range.start, range.size);
      bare.insert(bare.end(), part.begin(), part.end());
    }
    file = bare;
  }
  return files;
}

}  // namespace

TEST_CASE("a sound JPEG's scan is whole, and is not once it is cut and given an end marker") {
  for (const Bytes& file : bare_files()) {
    REQUIRE(has_whole_scan(file));
    std::size_t whole = 0;
    for (std::size_t size = 0; size + 2 < file.size(); size += 1 + (file.size() - size) / 200) {
      whole += has_whole_scan(spliced(file, size, file.size() - 2 - size, {})) ? 1 : 0;
    }
    CHECK(whole == 0);
  }
}

TEST_CASE("libjpeg finds no damage in a changed JPEG whose scan is whole") {
  std::mt19937 random(1);
  std::array<int, 2> verdicts{};
  for (const Bytes& file : bare_files()) {
    const std::size_t scan = offset_of(file, "\xff\xda");
    for (int turn = 0; turn < 150; ++turn) {
      Bytes changed = file;
      changed[scan + random() % (file.size() - scan)] ^= 1 << random() % 8;
      const bool is_whole = has_whole_scan(changed);
      ++verdicts[is_whole ? 1 : 0];
      if (is_whole) {
        CHECK_NOTHROW(decoded(changed));
      }
    }
  }
  CHECK((verdicts[0] > 100 && verdicts[1] > 100));
}

}  // namespace fgpu::test
