#include "broker/ops/lowering.hpp"

#include <algorithm>
#include <bit>

#include "broker/ops/convert.hpp"
#include "broker/ops/fill.hpp"
#include "broker/ops/reduce.hpp"
#include "broker/ops/strided.hpp"
#include "broker/ops/timestamp.hpp"
#include "protocol/ops/gemm.hpp"
#include "protocol/ops/reduce.hpp"
#include "protocol/ops/strided.hpp"

namespace fgpu::ops {
namespace {

template <typename Arguments>
Bytes bytes_of(const Arguments& arguments) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&arguments);
  return {bytes, bytes + sizeof arguments};
}

template <typename Arguments>
BuiltinLaunch launch(Builtin kernel, const Arguments& arguments) {
  constexpr std::uint32_t kBlockThreads = 256;
  constexpr std::uint64_t kBlockElements = std::uint64_t{4} * kBlockThreads;
  constexpr std::uint64_t kMaxBlocks = 1 << 16;
  const auto blocks = static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(round_up(arguments.count, kBlockElements) / kBlockElements, 1, kMaxBlocks));
  return {kernel, {{blocks, 1, 1}, {kBlockThreads, 1, 1}, 0}, bytes_of(arguments)};
}

std::uint64_t count_elements(Range range, std::uint32_t element_bytes) {
  if (range.start % element_bytes != 0 || range.size % element_bytes != 0) {
    fail(Status::invalid_argument, "an array of {}-byte elements does not start and end on an element",
         element_bytes);
  }
  return range.size / element_bytes;
}

void* pointer_to(Range range) {
  return reinterpret_cast<void*>(range.start);  // NOLINT(performance-no-int-to-ptr)
}

Number number_of(Dtype dtype) {
  switch (dtype) {
    case Dtype::u8:
      return Number::u8;
    case Dtype::u16:
      return Number::u16;
    case Dtype::f16:
      return Number::f16;
    default:
      return Number::f32;
  }
}

/// Both enums list the numbers in one order. A bool is a byte.
Element element_of(Dtype dtype) {
  return dtype == Dtype::boolean
             ? Element::u8
             : static_cast<Element>(static_cast<int>(dtype) - static_cast<int>(Dtype::i8));
}

BuiltinLaunch launch_parts(const ReduceArguments& reduce) {
  return {Builtin::reduce, {{reduce.parts, 1, 1}, {kReduceBlockThreads, 1, 1}, 0}, bytes_of(reduce)};
}

void check_pattern(std::uint32_t pattern_bytes) {
  if (!std::has_single_bit(pattern_bytes) || pattern_bytes > sizeof(std::uint64_t)) {
    fail(Status::invalid_argument, "cannot fill with a pattern of {} bytes", pattern_bytes);
  }
}

/// A pitch that is never stepped over is left out.
Strided side_of(const wire::Box& box, Range range, const wire::Pitch& pitch) {
  if (span_bytes(box, pitch, "a strided array") != range.size) {
    fail(Status::invalid_argument, "a strided array is not the size that its box and pitch say");
  }
  return {static_cast<std::uint8_t*>(pointer_to(range)), box.height() > 1 ? pitch.row_bytes() : 0,
          box.depth() > 1 ? pitch.slice_bytes() : 0};
}

/// The largest word, up to 8 bytes, that every row starts and ends on.
std::uint32_t widest_word(const wire::Box& box, const Strided& side) {
  return 1U << std::countr_zero(reinterpret_cast<std::uintptr_t>(side.start) | side.row_bytes |
                                side.slice_bytes | box.width_bytes() | sizeof(std::uint64_t));
}

BuiltinLaunch launch_box(const wire::Box& box, const Strided& to, const Strided& from, std::uint64_t pattern,
                         std::uint32_t word_bytes) {
  const std::uint64_t width = box.width_bytes() / word_bytes;
  return launch(Builtin::strided, StridedArguments{to, from, width * box.height() * box.depth(), width,
                                                   box.height(), pattern, word_bytes});
}

}  // namespace

BuiltinLaunch lower_convert(Range to, Dtype to_dtype, Range from, Dtype from_dtype) {
  check_conversion(to_dtype, from_dtype);
  const std::uint64_t count = count_elements(to, traits(to_dtype).size_bytes);
  if (count != count_elements(from, traits(from_dtype).size_bytes) || to.overlaps(from)) {
    fail(Status::invalid_argument, "the two sides of a conversion overlap or differ in count");
  }
  return launch(Builtin::convert, ConvertArguments{pointer_to(to), pointer_to(from), count,
                                                   number_of(to_dtype), number_of(from_dtype)});
}

BuiltinLaunch lower_fill(Range to, std::uint64_t pattern, std::uint32_t pattern_bytes) {
  check_pattern(pattern_bytes);
  return launch(Builtin::fill,
                FillArguments{pointer_to(to), count_elements(to, pattern_bytes), pattern, pattern_bytes});
}

BuiltinLaunch lower_strided_copy(const wire::Box& box, Range to, const wire::Pitch& to_pitch, Range from,
                                 const wire::Pitch& from_pitch) {
  const Strided target = side_of(box, to, to_pitch);
  const Strided source = side_of(box, from, from_pitch);
  return launch_box(box, target, source, 0, std::min(widest_word(box, target), widest_word(box, source)));
}

BuiltinLaunch lower_strided_fill(const wire::Box& box, Range to, const wire::Pitch& pitch,
                                 std::uint64_t pattern, std::uint32_t pattern_bytes) {
  check_pattern(pattern_bytes);
  const Strided target = side_of(box, to, pitch);
  if (widest_word(box, target) < pattern_bytes) {
    fail(Status::invalid_argument, "rows of {}-byte elements do not start and end on an element",
         pattern_bytes);
  }
  return launch_box(box, target, {}, pattern, pattern_bytes);
}

BuiltinLaunch lower_timestamp(Range to) {
  if (count_elements(to, sizeof(std::uint64_t)) != 1) {
    fail(Status::invalid_argument, "a timestamp is one uint64");
  }
  return launch(Builtin::timestamp, TimestampArguments{static_cast<std::uint64_t*>(pointer_to(to)), 1});
}

std::array<BuiltinLaunch, 2> lower_reduce(Range to, Range from, Dtype dtype, wire::Reduction reduction,
                                          Address scratch) {
  constexpr std::uint64_t kLeastPartBytes = 64 << 10;
  const std::uint64_t count = count_elements(from, traits(dtype).size_bytes);
  const Dtype wide = reduced_dtype(reduction, dtype, count);
  if (count_elements(to, traits(wide).size_bytes) != 1) {
    fail(Status::invalid_argument, "a reduction's result is one {}", traits(wide).name);
  }
  const auto parts = static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(from.size / kLeastPartBytes, 1, kReduceScratchBytes / sizeof(std::uint64_t)));
  const auto fold = static_cast<Fold>(reduction);
  void* partial = pointer_to({scratch, 0});
  return {
      launch_parts({partial, pointer_to(from), count, 1, parts, element_of(dtype), fold}),
      launch_parts({pointer_to(to), partial, parts, static_cast<double>(count), 1, element_of(wide), fold})};
}

GemmStep lower_gemm(const wire::GemmShape& shape, Range a, Range b, Range c) {
  const std::array operands = gemm_operands(shape);
  const std::array ranges{a, b, c};
  const std::uint32_t element_bytes = traits(shape.dtype()).size_bytes;
  for (std::size_t at = 0; at < ranges.size(); ++at) {
    if (operands[at].extent() == 0 || count_elements(ranges[at], element_bytes) != operands[at].extent()) {
      fail(Status::invalid_argument, "gemm: {} is empty, or is not the size that its shape says",
           operands[at].name);
    }
  }
  check_apart(operands[2], c.start, operands[0], a.start, element_bytes);
  check_apart(operands[2], c.start, operands[1], b.start, element_bytes);
  return {shape, a.start, b.start, c.start};
}

}  // namespace fgpu::ops
