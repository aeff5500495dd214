#include <cstring>

#include "broker/cpu/cpu_kernel.hpp"
#include "broker/cpu/dialect/image_abi.h"
#include "broker/cpu/image/loops.hpp"
#include "broker/ops/convert.hpp"
#include "broker/ops/fill.hpp"
#include "broker/ops/reduce.hpp"
#include "broker/ops/strided.hpp"
#include "broker/ops/timestamp.hpp"

namespace fgpu {
namespace {

/// Fewer take less time than waking a thread does.
constexpr std::uint64_t kLeastElements = 64 << 10;

/// Inlined where some arguments are constants, so that apply() loses its switches and the loop is vectorised.
template <typename Arguments>
[[gnu::always_inline]] inline void apply_each(const Arguments arguments, std::uint64_t first,
                                              std::uint64_t end) {
  for (std::uint64_t i = first; i < end; ++i) {
    ops::apply(arguments, i);
  }
}

/// Calls `use` with whichever of the constants equals `value`, as a type.
template <auto... Constants, typename Value, typename Use>
void with_constant(Value value, Use use) {
  ((value == Constants ? use(std::integral_constant<Value, Constants>()) : void()), ...);
}

template <typename Use>
void with_number(ops::Number number, Use use) {
  using enum ops::Number;
  with_constant<u8, u16, f16, f32>(number, use);
}

void run_piece(const ops::ConvertArguments& convert, std::uint64_t first, std::uint64_t end) {
  with_number(convert.to_type, [&](auto to) {
    with_number(convert.from_type, [&](auto from) {
      apply_each(ops::ConvertArguments{convert.to, convert.from, convert.count, decltype(to)::value, from},
                 first, end);
    });
  });
}

void run_piece(const ops::FillArguments& fill, std::uint64_t first, std::uint64_t end) {
  with_constant<1U, 2U, 4U, 8U>(fill.pattern_bytes, [&](auto pattern_bytes) {
    apply_each(ops::FillArguments{fill.to, fill.count, fill.pattern, pattern_bytes}, first, end);
  });
}

template <typename Arguments>
void run_piece(const Arguments& arguments, std::uint64_t first, std::uint64_t end) {
  apply_each(arguments, first, end);
}

template <typename Arguments>
class BuiltinKernel final : public CpuKernel {
 public:
  BuiltinKernel() { limits = {fgpu_abi::kMaxBlockThreads, 0}; }

  void run(const LaunchStep& launch, WorkerPool& workers) const override {
    Arguments arguments;
    std::memcpy(&arguments, launch.parameters.data(), sizeof arguments);
    workers.share(arguments.count, kLeastElements,
                  [&](std::uint64_t first, std::uint64_t end) { run_piece(arguments, first, end); });
  }
};

class ReduceKernel final : public CpuKernel {
 public:
  ReduceKernel() { limits = {fgpu_abi::kMaxBlockThreads, 0}; }

  void run(const LaunchStep& launch, WorkerPool& workers) const override {
    ops::ReduceArguments reduce{};
    std::memcpy(&reduce, launch.parameters.data(), sizeof reduce);
    workers.share(reduce.parts, 1, [&](std::uint64_t first, std::uint64_t end) {
      for (std::uint64_t part = first; part < end; ++part) {
        ops::with_reducer(reduce, [&](auto reducer) { run_part(reduce, part, reducer); });
      }
    });
  }

 private:
  template <typename Reducer>
  static void run_part(const ops::ReduceArguments& reduce, std::uint64_t part, Reducer reducer) {
    const auto* from = static_cast<const typename Reducer::Input*>(reduce.from);
    auto result = Reducer::kIdentity;
    for (std::uint64_t i = reduce.count * part / reduce.parts, end = reduce.count * (part + 1) / reduce.parts;
         i < end; ++i) {
      result = reducer(result, Reducer::widen(from[i]));
    }
    Reducer::store(reduce, part, result);
  }
};

template <auto kLoop>
class ImageKernel final : public CpuKernel {
 public:
  ImageKernel() { limits = {fgpu_abi::kMaxBlockThreads, 0}; }

  static const ImageKernel& instance() {
    static const ImageKernel kernel;
    return kernel;
  }

  void run(const LaunchStep& launch, WorkerPool& workers) const override {
    ops::ImageArguments image{};
    std::memcpy(&image, launch.parameters.data(), sizeof image);
    kLoop(image, workers);
  }
};

}  // namespace

const CpuKernel& cpu_builtin(Builtin which) {
  static const BuiltinKernel<ops::ConvertArguments> convert;
  static const BuiltinKernel<ops::FillArguments> fill;
  static const BuiltinKernel<ops::StridedArguments> strided;
  static const BuiltinKernel<ops::TimestampArguments> timestamp;
  static const ReduceKernel reduce;
  switch (which) {
    case Builtin::reduce:
      return reduce;
    case Builtin::convert:
      return convert;
    case Builtin::fill:
      return fill;
    case Builtin::strided:
      return strided;
    case Builtin::timestamp:
      return timestamp;
    case Builtin::resample_x:
      return ImageKernel<cpu::resample_x>::instance();
    case Builtin::resample_y:
      return ImageKernel<cpu::resample_y>::instance();
    case Builtin::blur:
    case Builtin::wide_blur:
      return ImageKernel<cpu::blur>::instance();
    case Builtin::effect:
      return ImageKernel<cpu::effect>::instance();
    case Builtin::rearrange:
      return ImageKernel<cpu::rearrange>::instance();
    case Builtin::histogram:
      return ImageKernel<cpu::histogram>::instance();
  }
  fail(Status::internal, "the CPU device has no built-in kernel {}", static_cast<int>(which));
}

}  // namespace fgpu
