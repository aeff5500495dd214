#include "client-lib/image/plan.hpp"
#include "client-lib/image/steps.hpp"

namespace fgpu::image {
namespace {

/// `in`, `out`, `width` and `height`.
constexpr std::size_t kOwnArguments = 4;

/// A user's kernel, with copies of all that its caller gave.
class KernelStep {
 public:
  KernelStep(const fgpu_image_kernel& kernel, const wire::ImageShape& input, const wire::ImageShape& result)
      : launch_(kernel.launch),
        kernel_dtype_(kernel.kernel_dtype),
        size_{static_cast<std::int32_t>(input.width()), static_cast<std::int32_t>(input.height())},
        result_bytes_(bytes_of(result)) {
    fgpu_function* function = nullptr;
    check_call(fgpu_function_share(kernel.function, &function));
    function_.reset(function, fgpu_function_release);
    for (const fgpu_argument& argument : std::span(kernel.arguments, kernel.argument_count)) {
      hold(argument);
    }
    if (launch_.block[0] == 0) {
      launch_ = {{launch_.grid[0], launch_.grid[1], launch_.grid[2]}, {32, 8, 1}, launch_.shared_bytes};
    }
    if (launch_.grid[0] == 0) {
      const auto cover = [](std::uint32_t pixels, std::uint32_t threads) {
        return (pixels - 1) / std::max(threads, 1U) + 1;
      };
      launch_.grid[0] = cover(result.width(), launch_.block[0]);
      launch_.grid[1] = cover(result.height(), launch_.block[1]);
      launch_.grid[2] = 1;
    }
  }

  fgpu_array operator()(Plan& plan, std::span<const fgpu_array> inputs) const {
    const auto side = [&](std::size_t axis) -> fgpu_argument {
      return {FGPU_VALUE, FGPU_BYTES, {const_cast<std::int32_t*>(&size_[axis]), nullptr, 0, 1, FGPU_INT32}};
    };
    plan.note_shared_state();
    const fgpu_array out = plan.scratch(result_bytes_);
    std::vector<fgpu_argument> all{
        {FGPU_IN, kernel_dtype_, inputs[0]}, {FGPU_OUT, kernel_dtype_, out}, side(0), side(1)};
    all.insert(all.end(), arguments_.begin(), arguments_.end());
    check_call(fgpu_job_launch(plan.job(), function_.get(), &launch_, all.data(), all.size()));
    return out;
  }

 private:
  void hold(fgpu_argument argument) {
    if ((argument.kind == FGPU_OUT || argument.kind == FGPU_INOUT) && argument.array.buffer == nullptr) {
      fail(Status::invalid_argument,
           "argument {}: a step runs later, and perhaps many times, so it cannot write a host array; give it "
           "a "
           "device array",
           kOwnArguments + arguments_.size() + 1);
    }
    if (argument.kind != FGPU_NULL) {
      argument.array = arrays_.emplace_back(argument.array, true).get();
    }
    arguments_.push_back(argument);
  }

  std::shared_ptr<fgpu_function> function_;
  fgpu_launch_shape launch_;
  fgpu_dtype kernel_dtype_;
  std::array<std::int32_t, 2> size_;
  std::uint64_t result_bytes_;
  std::vector<fgpu_argument> arguments_;
  std::vector<HeldArray> arrays_;
};

}  // namespace

Image apply_kernel(const Image& image, const fgpu_image_kernel& kernel) {
  const auto given_or = [](std::int64_t given, std::int64_t own) { return given != 0 ? given : own; };
  const wire::ImageShape result = checked_shape(given_or(kernel.result.width, image.width()),
                                                given_or(kernel.result.height, image.height()),
                                                given_or(kernel.result.mode, image.channels()));
  return {make_node(bytes_of(result), {image.node}, KernelStep(kernel, image.shape, result)), result,
          image.file};
}

}  // namespace fgpu::image
