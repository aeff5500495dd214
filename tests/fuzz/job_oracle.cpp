#include "tests/fuzz/job_oracle.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

#include "broker/ops/convert.hpp"
#include "broker/ops/fill.hpp"
#include "broker/ops/image/arguments.hpp"
#include "broker/ops/reduce.hpp"
#include "broker/ops/strided.hpp"
#include "broker/ops/timestamp.hpp"
#include "protocol/dtype.hpp"
#include "tests/fuzz/harness.hpp"

namespace fgpu::fuzz {
namespace {

/// Too wide to overflow, so that the oracle needs none of the product's range checks.
using Wide = unsigned __int128;

struct Owned {
  Address start;
  std::uint64_t size_bytes;
  /// What must be zeroed before use: its whole block, or nothing.
  std::uint64_t dirty_bytes = 0;
};

template <typename Arguments>
Arguments arguments_of(const LaunchStep& launch) {
  Arguments arguments;
  require(launch.parameters.size() == sizeof arguments, "a built-in gets its own arguments");
  std::memcpy(&arguments, launch.parameters.data(), sizeof arguments);
  return arguments;
}

unsigned size_of(ops::Number type) { return std::array{1U, 2U, 2U, 4U}.at(static_cast<std::size_t>(type)); }

class Oracle {
 public:
  Oracle(const Job& job, const wire::Job& message, const Holdings& holdings, const Device& device)
      : holdings_(holdings), device_(device) {
    for (const auto& [id, segment] : holdings.segments) {
      owned_.push_back({segment->address, segment->mapping.bytes().size()});
    }
    for (const auto& [id, buffer] : holdings.buffers) {
      own(buffer->block, buffer->size_bytes);
    }
    for (std::size_t index = 0; index < job.scratch.size(); ++index) {
      own(job.scratch[index], message.scratch_bytes()->Get(index));
    }
    for (const DeviceBlock& block : job.workspace) {
      own(block, block.capacity_bytes());
    }
    for (const auto& [id, image] : holdings.modules) {
      for (std::size_t index = 0; index < image->description.variables.size(); ++index) {
        if (const Address address = image->module->variable(index)) {
          owned_.push_back({address, image->description.variables[index]->size_bytes});
        }
      }
    }
    for (std::size_t index = 0; message.commands() != nullptr && index < message.commands()->size();
         ++index) {
      if (const wire::Launch* launch = message.commands()->Get(index)->action_as_Launch()) {
        launches_.push_back(launch);
      }
    }
  }

  void operator()(const CopyStep& copy) const {
    require(copy.size_bytes != 0, "a copy is not empty");
    touch(copy.to, copy.size_bytes);
    touch(copy.from, copy.size_bytes);
    require(std::max(copy.to, copy.from) - std::min(copy.to, copy.from) >= copy.size_bytes,
            "the sides of a copy are apart");
  }

  void operator()(const LaunchStep& launch) {
    if (launch.kernel == &device_.builtin(Builtin::fill)) {
      check_fill(arguments_of<ops::FillArguments>(launch));
    } else if (launch.kernel == &device_.builtin(Builtin::convert)) {
      const auto convert = arguments_of<ops::ConvertArguments>(launch);
      touch_elements(convert.to, convert.count, size_of(convert.to_type));
      touch_elements(convert.from, convert.count, size_of(convert.from_type));
    } else if (launch.kernel == &device_.builtin(Builtin::reduce)) {
      const auto reduce = arguments_of<ops::ReduceArguments>(launch);
      const std::array sizes{1U, 1U, 2U, 2U, 4U, 4U, 8U, 8U, 2U, 4U, 8U};
      touch_elements(reduce.to, reduce.parts, 8);
      touch_elements(reduce.from, reduce.count, sizes.at(static_cast<std::size_t>(reduce.element)));
    } else if (launch.kernel == &device_.builtin(Builtin::strided)) {
      const auto box = arguments_of<ops::StridedArguments>(launch);
      check_side(box, box.to);
      if (box.from.start != nullptr) {
        check_side(box, box.from);
      }
    } else if (launch.kernel == &device_.builtin(Builtin::timestamp)) {
      const auto timestamp = arguments_of<ops::TimestampArguments>(launch);
      touch_elements(timestamp.to, timestamp.count, 8);
    } else if (const std::optional<Builtin> kernel = image_kernel_of(launch)) {
      check_image(*kernel, arguments_of<ops::ImageArguments>(launch));
    } else {
      check_launch(launch, *launches_.at(launched_++));
    }
  }

  void operator()(const Picture& picture) {
    for (Owned& memory : owned_) {
      if (memory.start == picture.to_clear.start && memory.dirty_bytes == picture.to_clear.size) {
        memory.dirty_bytes = 0;
      }
    }
    touch(picture.address, Wide{picture.shape.width()} * picture.shape.height() * picture.shape.channels());
    touch(reinterpret_cast<Address>(picture.file.data()), picture.file.size());
  }

  void operator()(const GemmStep& gemm) const {
    const wire::GemmShape& shape = gemm.shape;
    const unsigned element_bytes = traits(shape.dtype()).size_bytes;
    const auto touch_matrices = [&](Address start, Wide rows, Wide columns, bool transposed, Wide leading,
                                    Wide stride) {
      if (transposed) {
        std::swap(rows, columns);
      }
      require(
          rows != 0 && columns != 0 && shape.batch() != 0 && leading >= rows && start % element_bytes == 0,
          "BLAS takes the operand");
      touch(start, (stride * (shape.batch() - 1) + leading * (columns - 1) + rows) * element_bytes);
    };
    touch_matrices(gemm.a, shape.m(), shape.k(), shape.transpose_a(), shape.lda(), shape.stride_a());
    touch_matrices(gemm.b, shape.k(), shape.n(), shape.transpose_b(), shape.ldb(), shape.stride_b());
    touch_matrices(gemm.c, shape.m(), shape.n(), false, shape.ldc(), shape.stride_c());
  }

 private:
  void own(const DeviceBlock& block, std::uint64_t size_bytes) {
    require(size_bytes <= block.capacity_bytes(), "a block is as large as was asked");
    owned_.push_back(
        {block.address(), size_bytes, block.is_clear_for(holdings_.uid) ? 0 : block.capacity_bytes()});
  }

  void touch(Address start, Wide size_bytes) const {
    const auto holds = [&](const Owned& memory) {
      return memory.dirty_bytes == 0 && start >= memory.start &&
             start + size_bytes <= Wide{memory.start} + memory.size_bytes;
    };
    require(std::ranges::any_of(owned_, holds), "a step keeps to its client's own, cleared memory");
  }

  void touch_elements(const void* start, std::uint64_t count, unsigned element_bytes) const {
    require(reinterpret_cast<Address>(start) % element_bytes == 0, "elements are aligned");
    touch(reinterpret_cast<Address>(start), Wide{count} * element_bytes);
  }

  void check_side(const ops::StridedArguments& box, const ops::Strided& side) const {
    const auto start = reinterpret_cast<Address>(side.start);
    require(box.count != 0 && (start | side.row_bytes | side.slice_bytes) % box.word_bytes == 0,
            "a box's words are aligned");
    const Wide depth = box.count / box.width / box.height;
    const Wide size_bytes = (depth - 1) * side.slice_bytes + Wide{box.height - 1} * side.row_bytes +
                            Wide{box.width} * box.word_bytes;
    require(Wide{box.count} * box.word_bytes <= size_bytes, "a box takes no more work than it has memory");
    touch(start, size_bytes);
  }

  [[nodiscard]] std::optional<Builtin> image_kernel_of(const LaunchStep& launch) const {
    using enum Builtin;
    for (const Builtin kernel : {resample_x, resample_y, blur, wide_blur, effect, rearrange, histogram}) {
      if (launch.kernel == &device_.builtin(kernel)) {
        return kernel;
      }
    }
    return std::nullopt;
  }

  void touch_image(const std::uint8_t* start, const ops::ImageShape& shape) const {
    const Wide pixels = Wide{static_cast<unsigned>(shape.width)} * static_cast<unsigned>(shape.height);
    require(pixels >= 1 && pixels <= INT_MAX &&
                (shape.channels == 1 || shape.channels == 3 || shape.channels == 4),
            "a pixel's index fits an int");
    touch(reinterpret_cast<Address>(start), pixels * shape.channels);
  }

  void check_image(Builtin kernel, const ops::ImageArguments& image) const {
    const ops::ImageShape& from = image.inputs.shape;
    const ops::ImageShape& to = image.to_shape;
    touch_image(image.inputs.from, from);
    if (kernel == Builtin::histogram) {
      touch_elements(image.to, std::uint64_t{kLevels} * from.channels, 8);
      return;
    }
    touch_image(image.to, to);
    require((to.width == from.width || kernel == Builtin::resample_x || kernel == Builtin::rearrange) &&
                (to.height == from.height || kernel == Builtin::resample_y || kernel == Builtin::rearrange) &&
                (to.channels == from.channels || kernel == Builtin::effect),
            "an image keeps the sides that its kernel does not change");
    if (kernel == Builtin::resample_x || kernel == Builtin::resample_y) {
      const ops::ResampleTable table = image.resample_table(
          kernel == Builtin::resample_x ? &ops::ImageShape::width : &ops::ImageShape::height);
      const Wide weights = Wide{static_cast<unsigned>(table.taps)} * table.to_length;
      require(table.taps % 4 == 0 && weights <= Wide{16} * (table.to_length + table.from_length),
              "a resize takes no more work than it has pixels");
      touch_elements(table.words, static_cast<std::uint64_t>(weights) / 4, 16);
      touch_elements(table.weights(table.to_length), table.to_length, 4);
    } else if (kernel == Builtin::effect) {
      image.effect.visit([&](const auto& effect) { check_second(effect, image.inputs); });
    }
  }

  template <typename Effect>
  void check_second(const Effect& effect, const ops::ImageInputs& inputs) const {
    if constexpr (std::is_same_v<Effect, ops::LookUp>) {
      touch_elements(inputs.second, std::uint64_t{4} * kLevels, 1);
    } else if constexpr (std::is_same_v<Effect, ops::Contrast>) {
      touch_elements(inputs.second, 1, 8);
    } else if constexpr (std::is_same_v<Effect, ops::Sharpen>) {
      touch_image(inputs.second, inputs.shape);
    } else if constexpr (std::is_same_v<Effect, ops::Convolve>) {
      touch_elements(inputs.second, static_cast<std::uint64_t>(effect.width) * effect.height, 4);
    } else if constexpr (std::is_same_v<Effect, ops::Composite>) {
      touch_image(inputs.second, effect.overlay);
    } else if constexpr (std::is_same_v<Effect, ops::ShiftLab> || std::is_same_v<Effect, ops::MixColours>) {
      touch_elements(inputs.second, sizeof(ColourTable) / 4, 4);
    }
  }

  void check_fill(const ops::FillArguments& fill) {
    require(std::has_single_bit(fill.pattern_bytes) && fill.pattern_bytes <= 8, "a pattern is an integer");
    for (Owned& memory : owned_) {
      if (memory.dirty_bytes != 0 && memory.start == reinterpret_cast<Address>(fill.to) &&
          fill.pattern == 0 && Wide{fill.count} * fill.pattern_bytes == memory.dirty_bytes) {
        memory.dirty_bytes = 0;
        return;
      }
    }
    touch_elements(fill.to, fill.count, fill.pattern_bytes);
  }

  void check_launch(const LaunchStep& launch, const wire::Launch& asked) const {
    require(holdings_.may_run_kernels, "only a client with the right runs its own kernels");
    const LoadedImage& image = *holdings_.modules.at(asked.module_id());
    require(launch.parameters.size() == image.description.kernels.at(asked.kernel())->parameter_bytes,
            "a kernel gets as many bytes as it takes");
    const wire::Dim3& block = launch.shape.block();
    const Wide threads = Wide{block.x()} * block.y() * block.z();
    require(threads >= 1 && threads <= launch.kernel->limits.max_threads_per_block() &&
                launch.shape.shared_bytes() <= launch.kernel->limits.max_dynamic_shared_bytes(),
            "a launch keeps to its kernel's limits");
    if (asked.pointers() != nullptr && asked.pointers()->size() != 0) {
      // A later pointer may be written over an earlier one.
      const wire::Pointer& last = *asked.pointers()->Get(asked.pointers()->size() - 1);
      Address address = 0;
      std::memcpy(&address, launch.parameters.subspan(last.parameter_offset_bytes(), sizeof address).data(),
                  sizeof address);
      touch(address, last.place().size_bytes());
    }
  }

  const Holdings& holdings_;
  const Device& device_;
  std::vector<Owned> owned_;
  std::vector<const wire::Launch*> launches_;
  std::size_t launched_ = 0;
};

}  // namespace

void check_plan(const Job& job, const wire::Job& message, const Holdings& holdings, const Device& device) {
  require(!job.failure || job.work.steps.empty(), "a refused job has no steps");
  require(!job.failure || job.failure->error.status() != Status::internal, "no job is an internal error");
  Oracle oracle(job, message, holdings, device);
  for (const Picture& picture : job.decoding.pictures) {
    oracle(picture);
  }
  for (const Step& step : job.work.steps) {
    std::visit(oracle, step);
  }
}

}  // namespace fgpu::fuzz
