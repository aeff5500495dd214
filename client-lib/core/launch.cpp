#include "client-lib/core/launch.hpp"

#include <algorithm>
#include <cstring>

#include "client-lib/core/addresses.hpp"
#include "protocol/launch_shape.hpp"

namespace fgpu::client {
namespace {

using Access = JobBuilder::Access;
using wire::Place;

/// One array argument on its way through a launch.
struct Passage {
  const Argument* argument;
  std::uint32_t parameter_offset_bytes;
  bool reads;
  bool writes;
  /// On the device in the array's own type: the buffer itself, or scratch for a host array.
  Place own;
  /// What the kernel gets: the same, or scratch in the converted type.
  Place seen;
};

std::vector<Passage> list_arrays(const wire::KernelT& kernel, std::span<const Argument> arguments) {
  std::vector<Passage> passages;
  passages.reserve(arguments.size());
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Argument& argument = arguments[index];
    const wire::ParameterT& parameter = *kernel.parameters[index];
    // An empty array goes as a null pointer.
    if (argument.is_array() && argument.array.count != 0) {
      checked_size(argument.array.count, traits(argument.kernel_dtype).size_bytes);
      passages.push_back({&argument, parameter.offset_bytes, argument.kind != FGPU_OUT,
                          argument.kind != FGPU_IN && !parameter.points_to_const});
      if (passages.back().writes && argument.array.buffer && argument.array.buffer->published) {
        argument.array.check_writable(fmt::format("kernel \"{}\": argument {}", kernel.name, index + 1));
      }
    }
  }
  // So that a buffer passed as both Out and In counts as read.
  std::ranges::sort(passages, std::greater(), &Passage::reads);
  return passages;
}

void bring_in(JobBuilder& builder, std::span<Passage> passages) {
  // All uploads first, and below all downloads last, where the device can merge them.
  for (Passage& passage : passages) {
    const Array& array = passage.argument->array;
    if (array.buffer) {
      passage.own = builder.use(array, !passage.writes ? Access::reads
                                       : passage.reads ? Access::both
                                                       : Access::overwrites);
      continue;
    }
    passage.own = builder.new_scratch(array.size_bytes);
    if (passage.reads) {
      builder.add(CopyCommand{passage.own, builder.use(array, Access::reads)});
    }
  }
  for (Passage& passage : passages) {
    const Argument& argument = *passage.argument;
    passage.seen = passage.own;
    if (argument.converts()) {
      passage.seen = builder.new_scratch(argument.array.count * traits(argument.kernel_dtype).size_bytes);
      if (passage.reads) {
        builder.add(ConvertCommand{passage.seen, passage.own, argument.kernel_dtype, argument.array.dtype});
      }
    }
  }
}

void take_out(JobBuilder& builder, std::span<const Passage> passages) {
  for (const Passage& passage : passages) {
    const Argument& argument = *passage.argument;
    if (passage.writes && argument.converts()) {
      builder.add(ConvertCommand{passage.own, passage.seen, argument.array.dtype, argument.kernel_dtype});
    }
  }
  for (const Passage& passage : passages) {
    if (passage.writes && !passage.argument->array.buffer) {
      builder.add(CopyCommand{builder.use(passage.argument->array, Access::overwrites), passage.own});
    }
  }
}

}  // namespace

void add_launch(JobDescription& job, Function& function, const wire::LaunchShape& shape,
                std::span<const Argument> arguments, const wire::DeviceInfoT& device) {
  const std::uint32_t index = function.index();
  const Catalog& catalog = *function.module()->catalog;
  const wire::KernelT& kernel = *catalog.description.kernels[index];
  check_arguments(kernel, arguments);
  check_launch_shape(kernel.name, shape, catalog.loaded.kernels[index], device);
  std::vector<Passage> passages = list_arrays(kernel, arguments);

  JobBuilder builder(job);
  LaunchCommand launch{builder.use_module(function.module()), index, shape, Bytes(kernel.parameter_bytes)};
  job.modules[launch.module].launches = true;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    if (arguments[at].kind == FGPU_VALUE) {
      std::copy_n(arguments[at].array.host, arguments[at].array.size_bytes,
                  launch.parameters.begin() + kernel.parameters[at]->offset_bytes);
    }
  }
  bring_in(builder, passages);
  for (const Passage& passage : passages) {
    launch.pointers.emplace_back(passage.seen, passage.parameter_offset_bytes, passage.reads, passage.writes);
  }
  builder.add(std::move(launch));
  take_out(builder, passages);
}

void add_packed_launch(const Client& client, JobDescription& job, Function& function,
                       const wire::LaunchShape& shape, ByteView arguments) {
  const std::uint32_t index = function.index();
  const Catalog& catalog = *function.module()->catalog;
  const wire::KernelT& kernel = *catalog.description.kernels[index];
  // Programs pad the end as they like, and pass a narrow integer for a wide last one.
  if (!kernel.parameters.empty() && arguments.size() <= kernel.parameters.back()->offset_bytes) {
    fail(Status::invalid_argument, "kernel \"{}\": the arguments are {} bytes, but its {} parameters take {}",
         kernel.name, arguments.size(), kernel.parameters.size(), kernel.parameter_bytes);
  }
  check_launch_shape(kernel.name, shape, catalog.loaded.kernels[index], client.link->device());

  JobBuilder builder(job);
  LaunchCommand launch{builder.use_module(function.module()), index, shape,
                       Bytes(arguments.begin(), arguments.end())};
  launch.parameters.resize(kernel.parameter_bytes);
  launch.raw = true;
  job.modules[launch.module].launches = true;
  ++job.raw_launches;
  for (std::uint32_t at = 0; at + sizeof(std::uint64_t) <= launch.parameters.size();
       at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &launch.parameters[at], sizeof word);
    if (const std::optional<Pointee> found = find_pointee(client, word)) {
      const Place place =
          found->buffer != nullptr
              ? builder.use_buffer(found->buffer->shared_from_this(), found->range, Access::both)
              : builder.use_shared(found->shared, found->range.size, Access::both);
      launch.pointers.emplace_back(place, at, true, true);
    }
  }
  builder.add(std::move(launch));
}

}  // namespace fgpu::client
