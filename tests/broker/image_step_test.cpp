// Image steps as libforkgpu-image never sends them.
#include <random>

#include "tests/broker/wire_ring.hpp"
#include "tests/support/broker.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/image_steps.hpp"

namespace fgpu::test {
namespace {

/// The buffer has a third for each of a step's places.
constexpr std::uint64_t kThirdBytes = 128 << 10;
constexpr std::uint64_t kBytes = 3 * kThirdBytes;

/// Each place is as badly aligned as it may be.
wire::ProcessImageT placed(const wire::ImageStepT& step, const ImageOperands& operands) {
  const auto place = [](std::uint64_t third, const ImageOperand& operand) {
    return in_buffer(1, operand.size_bytes, third * kThirdBytes + 4096 + operand.alignment_bytes);
  };
  return processing(step, place(0, operands.to), place(1, operands.from), place(2, operands.second));
}

struct WithBuffer {
  WithBuffer() { REQUIRE(client.run(allocation(1, kBytes)) == "ok"); }

  std::string run(wire::ProcessImageT action) {
    return client.run(copying(in_buffer(1, kBytes), in_segment(segment.id, kBytes)), std::move(action),
                      copying(in_segment(segment.id, kBytes), in_buffer(1, kBytes)));
  }

  TestBroker broker;
  WireRing client{broker.dir()};
  WireClient::Segment segment = client.create_segment(kBytes);
  Mapping memory{segment.memory.get(), kBytes};
};

TEST_CASE_METHOD(WithBuffer, "image steps keep to their places, whatever their fields and tables hold") {
  std::mt19937 random(1);
  const auto part = [&](const wire::Place& place) {
    return memory.bytes().subspan(place.offset_bytes(), place.size_bytes());
  };
  for (const wire::ImageShape& shape : {wire::ImageShape(1, 1, 1), {67, 45, 3}, {401, 3, 1}, {2, 333, 4}}) {
    for (const wire::ImageStepT& step : extreme_image_steps(shape, {shape.width(), shape.height(), 4})) {
      INFO(wire::EnumNameImageOperation(step.operation.type)
           << " of " << shape.width() << " by " << shape.height());
      const wire::ProcessImageT places = placed(step, operands_of(step));
      const auto seed = random();
      std::vector<Bytes> results;
      for (const std::uint8_t around : {0x00, 0xFF}) {
        std::ranges::fill(memory.bytes(), around);
        std::mt19937 inputs(seed);
        std::ranges::generate(part(*places.from), std::ref(inputs));
        std::ranges::generate(part(*places.second), std::ref(inputs));
        Bytes expected(memory.bytes().begin(), memory.bytes().end());
        REQUIRE(run(placed(step, operands_of(step))) == "ok");
        const Bytes& result = results.emplace_back(part(*places.to).begin(), part(*places.to).end());
        std::ranges::copy(result, &expected[places.to->offset_bytes()]);
        CHECK(std::ranges::equal(memory.bytes(), expected));
      }
      CHECK((results[0] == results[1]));
    }
  }
  CHECK(broker.status("/engines/0/restarts") == 0);
}

TEST_CASE_METHOD(WithBuffer, "an image step that passes a limit is refused") {
  const wire::ImageShape grey(16, 16, 1);
  const auto refusal = [&](const wire::ImageShape& input, auto operation) {
    return run(placed(image_step(input, std::move(operation)), {grey, {256}, {256}, {}}));
  };
  constexpr wire::Axis kX = wire::Axis::x;
  CHECK(refusal(grey, wire::SaturateT()) == "ok");
  CHECK_THAT(refusal({16, 17, 1}, wire::SaturateT()), contains("but it takes 272, 272 and 0"));
  CHECK_THAT(refusal({1U << 31, 1U << 31, 4}, wire::SaturateT()), contains("an image cannot be"));
  CHECK_THAT(refusal({kMaxImageSide, 4096, 1}, wire::SaturateT()), contains("an image cannot be"));
  CHECK_THAT(refusal({16, 8, 2}, wire::SaturateT()), contains("1, 3 or 4 channels"));
  CHECK_THAT(refusal(grey, wire::LookUpT()), contains("but it takes 256, 256 and 1024"));
  CHECK_THAT(refusal(grey, wire::ResampleT{{}, kX, 16, 28}), contains("that no filter has"));
  CHECK_THAT(refusal(grey, wire::ResampleT{{}, kX, 1U << 31, 1U << 31}), contains("that no filter has"));
  CHECK_THAT(refusal(grey, wire::ResampleT{{}, wire::Axis{2}, 16, 4}), contains("two axes"));
  CHECK_THAT(refusal(grey, wire::BoxBlurT{{}, kX, ~0U, 1, 3}), contains("larger than any image"));
  CHECK_THAT(refusal(grey, wire::BoxBlurT{{}, kX, 20, 1, 3}), contains("three of a small radius"));
  CHECK_THAT(refusal(grey, wire::BoxBlurT{{}, kX, 1, 1, ~0U}), contains("three of a small radius"));
  CHECK_THAT(refusal(grey, wire::ConvolveT{{}, 11, 1}), contains("1, 3, 5, 7 or 9"));
  CHECK_THAT(refusal(grey, wire::RearrangeT{.left = INT32_MIN}), contains("pixels from the image"));
  CHECK_THAT(refusal(grey, wire::CompositeT()), contains("lacks a shape"));
  CHECK_THAT(refusal(grey, wire::ApplyAlphaT()), contains("alpha cannot be applied"));
}

TEST_CASE_METHOD(WithBuffer, "an image step is refused if it is incomplete, or a place is unfit") {
  const wire::ImageStepT step = image_step({16, 16, 1}, wire::ContrastT());
  const auto refusal = [&](auto spoil) {
    wire::ProcessImageT action = placed(step, operands_of(step));
    spoil(action);
    return run(std::move(action));
  };
  CHECK(refusal([](auto&) {}) == "ok");
  CHECK_THAT(refusal([](auto& action) { action.step.reset(); }), contains("incomplete"));
  CHECK_THAT(refusal([](auto& action) { action.step->operation.Reset(); }), contains("incomplete"));
  CHECK_THAT(refusal([](auto& action) { action.second.reset(); }), contains("but it takes"));
  CHECK_THAT(refusal([](auto& action) { *action.to = *action.from; }), contains("overlaps"));
  CHECK_THAT(refusal([](auto& action) { *action.second = in_buffer(1, 8, 4); }), contains("not aligned"));
  CHECK_THAT(refusal([](auto& action) { *action.to = in_buffer(1, 256, kBytes - 255); }),
             contains("do not fit"));
  CHECK_THAT(refusal([&](auto& action) { *action.from = in_segment(segment.id, 256); }),
             contains("host memory"));
}

}  // namespace
}  // namespace fgpu::test
