#include "broker/engine/planner.hpp"

#include <algorithm>
#include <cstring>

#include "broker/engine/job_memory.hpp"
#include "broker/ops/image/lowering.hpp"
#include "protocol/launch_shape.hpp"
#include "protocol/ops/gemm.hpp"
#include "protocol/ops/image.hpp"
#include "protocol/range.hpp"

namespace fgpu {
namespace {

using Access = JobMemory::Access;
using wire::Place;
using wire::Space;

/// FlatBuffers leaves out an empty vector.
template <typename T>
const flatbuffers::Vector<T>& or_empty(const flatbuffers::Vector<T>* vector) {
  static constexpr flatbuffers::uoffset_t kNoElements = 0;
  return vector != nullptr ? *vector : *reinterpret_cast<const flatbuffers::Vector<T>*>(&kNoElements);
}

template <typename T>
const T& required(const T* field) {
  if (field == nullptr) {
    fail(Status::invalid_argument, "a command in the job is incomplete, or is unknown to this broker");
  }
  return *field;
}

void list_outputs(const wire::Command& command, std::vector<Place>& outputs) {
  const auto add = [&](const auto* action) {
    if (action != nullptr && action->to() != nullptr) {
      outputs.push_back(*action->to());
    }
  };
  add(command.action_as_Copy());
  add(command.action_as_Convert());
  add(command.action_as_Fill());
  add(command.action_as_Reduce());
  add(command.action_as_CopyStrided());
  add(command.action_as_FillStrided());
  add(command.action_as_Timestamp());
  add(command.action_as_ProcessImage());
  if (const wire::Gemm* gemm = command.action_as_Gemm(); gemm != nullptr && gemm->c() != nullptr) {
    outputs.push_back(*gemm->c());
  }
  if (const wire::Launch* launch = command.action_as_Launch()) {
    for (const wire::Pointer* pointer : or_empty(launch->pointers())) {
      if (pointer->writes()) {
        outputs.push_back(pointer->place());
      }
    }
  }
}

class Planner {
 public:
  Planner(Job& job, Holdings& holdings, Device& device, DevicePool& pool)
      : job_(job), holdings_(holdings), device_(device), pool_(pool), memory_(job, holdings, device, pool) {}

  void plan(const wire::Job& message) {
    job_.work.steps.reserve(or_empty(message.commands()).size());
    memory_.take_scratch(or_empty(message.scratch_bytes()));
    for (const wire::Command* command : or_empty(message.commands())) {
      add(*command);
    }
  }

  Failure abandon(const Error& error) { return memory_.abandon(error); }

 private:
  void add(const wire::Command& command) {
    if (const wire::Copy* copy = command.action_as_Copy()) {
      add_copy(required(copy->to()), required(copy->from()));
    } else if (const wire::Launch* launch = command.action_as_Launch()) {
      add_launch(*launch);
    } else if (const wire::Convert* convert = command.action_as_Convert()) {
      const Range from = memory_.resolve_on_device(required(convert->from()), Access::reads);
      const Range to = memory_.resolve_on_device(required(convert->to()), Access::overwrites);
      memory_.add_builtin(ops::lower_convert(to, convert->to_dtype(), from, convert->from_dtype()), to.size);
    } else if (const wire::Fill* fill = command.action_as_Fill()) {
      const Range to = memory_.resolve_on_device(required(fill->to()), Access::overwrites);
      memory_.add_builtin(ops::lower_fill(to, fill->pattern(), fill->pattern_bytes()), to.size);
    } else if (const wire::Reduce* reduce = command.action_as_Reduce()) {
      add_reduce(*reduce);
    } else if (const wire::Gemm* gemm = command.action_as_Gemm()) {
      add_gemm(*gemm);
    } else if (const wire::ProcessImage* image = command.action_as_ProcessImage()) {
      add_image_step(*image);
    } else if (const wire::CopyStrided* strided_copy = command.action_as_CopyStrided()) {
      add_strided_copy(*strided_copy);
    } else if (const wire::FillStrided* strided_fill = command.action_as_FillStrided()) {
      add_strided_fill(*strided_fill);
    } else if (const wire::DecodeJpeg* jpeg = command.action_as_DecodeJpeg()) {
      const wire::ImageShape& shape = required(jpeg->shape());
      check_image_shape(shape.width(), shape.height(), shape.channels());
      memory_.add_picture(required(jpeg->to()), required(jpeg->from()), shape);
    } else if (const wire::Timestamp* timestamp = command.action_as_Timestamp()) {
      const Range to = memory_.resolve_on_device(required(timestamp->to()), Access::overwrites);
      memory_.add_builtin(ops::lower_timestamp(to), to.size);
    } else if (command.action_as_MeasureMemory() != nullptr) {
      require_kernels_right();
      job_.available_bytes = pool_.available_bytes(holdings_.device_account);
    } else {
      memory_.allocate(required(command.action_as_Allocate()));
    }
  }

  void add_strided_copy(const wire::CopyStrided& copy) {
    const Range from = memory_.resolve(required(copy.from()), Access::reads);
    const Range to = memory_.resolve(required(copy.to()), Access::both);
    memory_.add_builtin(ops::lower_strided_copy(required(copy.box()), to, required(copy.to_pitch()), from,
                                                required(copy.from_pitch())),
                        std::min(to.size, from.size));
  }

  void add_strided_fill(const wire::FillStrided& fill) {
    const Range to = memory_.resolve(required(fill.to()), Access::both);
    memory_.add_builtin(ops::lower_strided_fill(required(fill.box()), to, required(fill.pitch()),
                                                fill.pattern(), fill.pattern_bytes()),
                        to.size);
  }

  void require_kernels_right() const {
    if (!holdings_.may_run_kernels) {
      fail(Status::permission_denied,
           "this user may not run kernels; see the broker's allow_kernels setting");
    }
  }

  void add_reduce(const wire::Reduce& reduce) {
    const Range from = memory_.resolve_on_device(required(reduce.from()), Access::reads);
    const Range to = memory_.resolve_on_device(required(reduce.to()), Access::overwrites);
    for (ops::BuiltinLaunch& launch : ops::lower_reduce(to, from, reduce.dtype(), reduce.reduction(),
                                                        memory_.take_workspace(ops::kReduceScratchBytes))) {
      memory_.add_step(device_.builtin(launch.kernel), launch.shape, std::move(launch.parameters));
    }
    job_.moved_bytes += from.size;
  }

  void add_image_step(const wire::ProcessImage& image) {
    const Range from = memory_.resolve_on_device(required(image.from()), Access::reads);
    const Range second =
        image.second() != nullptr ? memory_.resolve_on_device(*image.second(), Access::reads) : Range{};
    const Range to = memory_.resolve_on_device(required(image.to()), Access::overwrites);
    for (ops::BuiltinLaunch& launch : ops::lower_image(required(image.step()), to, from, second)) {
      memory_.add_builtin(std::move(launch), std::max(to.size, from.size));
    }
  }

  void add_gemm(const wire::Gemm& gemm) {
    constexpr double kTileElements = 128 * 128;
    constexpr double kProductsPerByte = 8;
    const wire::GemmShape& shape = required(gemm.shape());
    const bool overwrites = shape.beta() == 0 && gemm_operands(shape)[2].is_dense();
    const Range a = memory_.resolve_on_device(required(gemm.a()), Access::reads);
    const Range b = memory_.resolve_on_device(required(gemm.b()), Access::reads);
    const Range c =
        memory_.resolve_on_device(required(gemm.c()), overwrites ? Access::overwrites : Access::both);
    job_.work.steps.emplace_back(ops::lower_gemm(shape, a, b, c));
    ++job_.launches;
    note_kernel("gemm", &holdings_.gemm_pace);
    // Rough equivalents, by which the dispatcher and the watchdog tell a small product from a large one.
    const double results = static_cast<double>(shape.m()) * shape.n() * shape.batch();
    job_.moved_bytes +=
        static_cast<std::uint64_t>(std::min<double>(results * shape.k() / kProductsPerByte, kMaxSizeBytes));
    job_.blocks = std::max(job_.blocks, static_cast<std::uint64_t>(results / kTileElements));
  }

  void add_copy(const Place& to_place, const Place& from_place) {
    const Range from = memory_.resolve(from_place, Access::reads);
    const Range to = memory_.resolve(to_place, Access::overwrites);
    if (to.size != from.size || to.overlaps(from)) {
      fail(Status::invalid_argument, "the two sides of a copy overlap or differ in size");
    }
    if (to_place.space() == Space::segment && from_place.space() == Space::segment) {
      // CUDA would do it on this thread, after waiting for the lane.
      fail(Status::invalid_argument, "a copy from host memory to host memory must go through the device");
    }
    if (to.size == 0) {
      return;
    }
    auto route = CopyStep::Route::other;
    if (from_place.space() == Space::segment && JobMemory::is_pooled(to_place)) {
      route = CopyStep::Route::upload;
    } else if (to_place.space() == Space::segment && JobMemory::is_pooled(from_place)) {
      route = CopyStep::Route::download;
    }
    job_.work.steps.emplace_back(CopyStep{to.start, from.start, to.size, route});
    job_.moved_bytes += to.size;
  }

  void add_launch(const wire::Launch& launch) {
    require_kernels_right();
    holdings_.uses_raw_addresses |= launch.raw();
    job_.is_isolated &= !launch.raw();
    const std::shared_ptr<LoadedImage>& image = memory_.use_module(launch.module_id());
    if (launch.kernel() >= image->description.kernels.size()) {
      fail(Status::invalid_argument, "the module has no kernel {}", launch.kernel());
    }
    const wire::KernelT& described = *image->description.kernels[launch.kernel()];
    const Kernel& kernel = image->module->kernel(launch.kernel());
    check_launch_shape(described.name, required(launch.shape()), kernel.limits, device_.info());

    const auto& given = or_empty(launch.parameters());
    if (given.size() != described.parameter_bytes) {
      fail(Status::invalid_argument, "kernel \"{}\": the arguments are {} bytes but it takes {}",
           described.name, given.size(), described.parameter_bytes);
    }
    Bytes parameters(given.data(), given.data() + given.size());
    for (const wire::Pointer* pointer : or_empty(launch.pointers())) {
      const Access access = !pointer->reads()   ? Access::overwrites
                            : pointer->writes() ? Access::both
                                                : Access::reads;
      const Address address = (launch.raw() ? memory_.resolve(pointer->place(), access)
                                            : memory_.resolve_on_device(pointer->place(), access))
                                  .start;
      if (!Range{pointer->parameter_offset_bytes(), sizeof address}.fits(parameters.size())) {
        fail(Status::invalid_argument, "kernel \"{}\": a pointer lies outside its arguments", described.name);
      }
      std::memcpy(&parameters[pointer->parameter_offset_bytes()], &address, sizeof address);
    }
    const std::vector<CopyStep> guard_copies = set_guards(launch, described);
    memory_.add_step(kernel, *launch.shape(), std::move(parameters));
    job_.work.steps.insert(job_.work.steps.end(), guard_copies.begin(), guard_copies.end());

    const wire::Dim3& grid = launch.shape()->grid();
    job_.blocks = std::max(job_.blocks, std::uint64_t{grid.x()} * grid.y() * grid.z());
    ++job_.launches;
    note_kernel(described.name, &image->paces[launch.kernel()]);
  }

  void note_kernel(std::string_view name, Pace* pace) {
    if (std::ranges::find(job_.paces, pace) == job_.paces.end()) {
      job_.paces.push_back(pace);
      job_.kernel_names.append(job_.kernel_names.empty() ? "" : ", ").append(name);
    }
  }

  /// Sets the guards of a launch's arrays, and returns the steps that copy them aside afterwards.
  std::vector<CopyStep> set_guards(const wire::Launch& launch, const wire::KernelT& kernel) {
    std::vector<CopyStep> copies;
    for (const wire::Pointer* pointer : or_empty(launch.pointers())) {
      if (holdings_.guard_bytes == 0 || !JobMemory::is_pooled(pointer->place()) ||
          memory_.is_published(pointer->place())) {
        continue;
      }
      const Range whole = memory_.locate(pointer->place());
      const Address aside = memory_.take_workspace(2 * kGuardBytes);
      for (const Address guard : {whole.start - kGuardBytes, whole.start + whole.size}) {
        memory_.add_builtin(ops::lower_fill({guard, kGuardBytes}, kGuardValue, 1), kGuardBytes);
        copies.push_back(
            {aside + copies.size() % 2 * kGuardBytes, guard, kGuardBytes, CopyStep::Route::other});
      }
      const auto found = std::ranges::find(kernel.parameters, pointer->parameter_offset_bytes(),
                                           [](const auto& parameter) { return parameter->offset_bytes; });
      job_.guard_copies.push_back(
          {aside, kernel.name, static_cast<std::size_t>(found - kernel.parameters.begin()) + 1});
    }
    return copies;
  }

  Job& job_;
  Holdings& holdings_;
  Device& device_;
  DevicePool& pool_;
  JobMemory memory_;
};

}  // namespace

std::unique_ptr<Job> plan_job(const wire::Job& message, Holdings& holdings, Device& device,
                              DevicePool& pool) {
  for (const std::uint32_t id : or_empty(message.free_buffers())) {
    holdings.buffers.erase(id);
    holdings.taints.forget_all(Space::buffer, id);
  }
  for (const std::uint32_t id : or_empty(message.free_modules())) {
    holdings.modules.erase(id);
    holdings.taints.forget_all(Space::variable, id);
  }
  holdings.taints.forget_seen(message);

  auto job = std::make_unique<Job>();
  job->id = message.id();
  job->timeout_ms = message.timeout_ms();
  job->priority = message.priority() == wire::Priority::batch ? wire::Priority::batch : wire::Priority::web;
  // A suspect holds up everyone, which only a client that can cause a fault has reason to ask for.
  if (holdings.may_run_kernels) {
    job->suspicion = std::min(message.suspicion(), wire::Suspicion::MAX);
  }
  if (message.timed()) {
    job->work.times.emplace();
  }
  job->outputs.reserve(or_empty(message.commands()).size());
  for (const wire::Command* command : or_empty(message.commands())) {
    list_outputs(*command, job->outputs);
  }
  Planner planner(*job, holdings, device, pool);
  try {
    planner.plan(message);
  } catch (const Error& error) {
    job->failure = planner.abandon(error);
  }
  return job;
}

}  // namespace fgpu
