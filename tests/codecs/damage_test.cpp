#include <thread>

#include "client-lib/image/codecs/fields.hpp"
#include "protocol/error.hpp"
#include "tests/codecs/samples.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"
#include "tests/support/seeded.hpp"

namespace fgpu::test {
namespace {

TEST_CASE("an image file cut at any length is reported as truncated") {
  for (const Bytes& file : sample_files()) {
    REQUIRE(refusal(file) == "accepted");
    for (std::size_t size_bytes = 1; size_bytes < file.size(); ++size_bytes) {
      // A copy, so that a sanitizer sees any read past its end.
      const std::string message = refusal(codecs::copy_of(ByteView(file).first(size_bytes)));
      if (message.find("is truncated") == std::string::npos) {
        FAIL(size_bytes << " of " << file.size() << " bytes: " << message);
      }
    }
  }
}

TEST_CASE("bytes after an image's end change nothing") {
  for (const Bytes& file : sample_files()) {
    CHECK(decoded(spliced(file, file.size(), 0, file)) == decoded(file));
    CHECK(decoded(spliced(file, file.size(), 0, Bytes(99, 0xff))) == decoded(file));
  }
}

TEST_CASE("an image file with changed bytes gives a picture or bad_image, and prints nothing") {
  const std::uint64_t seed = seeded_random()();
  Process child([&] {
    std::mt19937_64 random(seed);
    for (const Bytes& file : sample_files()) {
      for (int trial = 0; trial < 500; ++trial) {
        Bytes changed = file;
        for (auto changes = 1 + random() % 3; changes > 0; --changes) {
          changed[random() % changed.size()] = random() % 4 == 0 ? 0xff : random();
        }
        refusal(changed);
      }
    }
  });
  CHECK(child.outcome() == "ok");
  CHECK(child.output() + child.errors() == "");
}

TEST_CASE("any changed byte of a PNG's image data is found") {
  const Bytes file = encoded(Mode::grey, {.format = Format::png});
  for (std::size_t offset = offset_of(file, "IDAT"); offset < file.size() - 12; ++offset) {
    Bytes changed = file;
    changed[offset] ^= 4;
    REQUIRE_THAT(refusal(changed), contains("the PNG is damaged"));
  }
}

TEST_CASE("a JPEG that was cut and then given an end marker is damaged") {
  const Bytes file = made_by_libjpeg({});
  CHECK_THAT(refusal(spliced(file, file.size() - 100, 98, {})), contains("premature end"));
}

TEST_CASE("decoding refuses memory of another size, and another file's header") {
  const std::vector<Bytes> files = sample_files();
  for (const Bytes& file : files) {
    codecs::Header header = codecs::probe(file);
    header.height -= 1;
    Bytes pixels(header.decoded_bytes());
    CHECK_THAT(message_of<Error>([&] { decode(file, codecs::probe(file), pixels, Colour::srgb); }),
               contains("the memory for it"));
    CHECK_THAT(message_of<Error>([&] { decode(file, header, pixels, Colour::srgb); }),
               contains("does not match its header"));
  }
}

TEST_CASE("the codecs work in a child that was forked while threads used them") {
  const std::vector<Bytes> files = sample_files();
  std::vector<Bytes> expected;
  expected.reserve(files.size());
  for (const Bytes& file : files) {
    expected.push_back(decoded(file, Colour::srgb));
  }
  const auto use_all = [&] {
    for (std::size_t index = 0; index < files.size(); ++index) {
      expect(decoded(files[index], Colour::srgb) == expected[index]);
    }
    expect(encoded(Mode::grey, {}) == files.front());
  };
  const auto use_files = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      use_all();
    }
  };
  const std::jthread one(use_files);
  const std::jthread other(use_files);
  for (int round = 0; round < 30; ++round) {
    REQUIRE(in_child(use_all) == "ok");
  }
}

}  // namespace
}  // namespace fgpu::test
