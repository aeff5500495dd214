#include "client-lib/core/job_encoder.hpp"

#include <algorithm>

namespace fgpu::client {
namespace {

using wire::Place;
using wire::Space;

/// The most ids of each kind that one record frees, so that they never crowd out the job.
constexpr std::size_t kMostFrees = 128;

template <typename T>
flatbuffers::Offset<flatbuffers::Vector<T>> some_of(flatbuffers::FlatBufferBuilder& builder,
                                                    const std::vector<T>& list, std::size_t most) {
  return list.empty() ? 0 : builder.CreateVector(list.data(), std::min(list.size(), most));
}

class Encoder {
 public:
  Encoder(flatbuffers::FlatBufferBuilder& builder, const Job& job) : builder_(builder), job_(job) {}

  auto encode_commands() {
    commands_.reserve(job_.commands.size());
    for (const Command& command : job_.commands) {
      std::visit([this](const auto& action) { encode(action); }, command);
    }
    return builder_.CreateVector(commands_);
  }

 private:
  void encode(const AllocateCommand& command) {
    const DeviceBuffer& buffer = *job_.buffers[command.buffer].buffer;
    add(wire::CreateAllocate(builder_, buffer.binding.id, buffer.size_bytes));
  }

  void encode(const CopyCommand& command) {
    const Place to = on_link(command.to);
    add_copy(to, on_link(command.from));
    if (command.from.space() == Space::segment) {
      bring_upload_up_to_date(to, command.from.id());
    }
  }

  void encode(const ConvertCommand& command) {
    const Place to = on_link(command.to);
    const Place from = on_link(command.from);
    add(wire::CreateConvert(builder_, &to, &from, command.to_dtype, command.from_dtype));
  }

  void encode(const FillCommand& command) {
    const Place to = on_link(command.to);
    add(wire::CreateFill(builder_, &to, command.pattern, command.pattern_bytes));
  }

  void encode(const ReduceCommand& command) {
    const Place to = on_link(command.to);
    const Place from = on_link(command.from);
    add(wire::CreateReduce(builder_, &to, &from, command.dtype, command.reduction));
  }

  void encode(const GemmCommand& command) {
    const Place a = on_link(command.a);
    const Place b = on_link(command.b);
    const Place c = on_link(command.c);
    add(wire::CreateGemm(builder_, &a, &b, &c, &command.shape));
  }

  void encode(const ImageCommand& command) {
    const Place to = on_link(command.to);
    const Place from = on_link(command.from);
    const Place second = command.second ? on_link(*command.second) : Place();
    add(wire::CreateProcessImage(builder_, &to, &from, command.second ? &second : nullptr,
                                 wire::ImageStep::Pack(builder_, command.step.get())));
  }

  void encode(const LaunchCommand& command) {
    const auto parameters = builder_.CreateVector(command.parameters);
    wire::Pointer* slot = nullptr;
    const auto pointers = builder_.CreateUninitializedVectorOfStructs(command.pointers.size(), &slot);
    for (const wire::Pointer& pointer : command.pointers) {
      *slot++ = {on_link(pointer.place()), pointer.parameter_offset_bytes(), pointer.reads(),
                 pointer.writes()};
    }
    add(wire::CreateLaunch(builder_, job_.modules[command.module].module->binding.id, command.kernel,
                           &command.shape, parameters, pointers, command.raw));
  }

  void encode(const CopyStridedCommand& command) {
    const Place to = on_link(command.to);
    const Place from = on_link(command.from);
    add(wire::CreateCopyStrided(builder_, &to, &from, &command.box, &command.to_pitch, &command.from_pitch));
  }

  void encode(const FillStridedCommand& command) {
    const Place to = on_link(command.fill.to);
    add(wire::CreateFillStrided(builder_, &to, &command.box, &command.pitch, command.fill.pattern,
                                command.fill.pattern_bytes));
  }

  void encode(const TimestampCommand& command) {
    const Place to = on_link(command.to);
    add(wire::CreateTimestamp(builder_, &to));
  }

  void encode(const DecodeJpegCommand& command) {
    const Place from = on_link(command.from);
    add(wire::CreateDecodeJpeg(builder_, &command.to, &from, &command.shape));
  }

  void encode(const MeasureMemoryCommand& /*command*/) { add(wire::CreateMeasureMemory(builder_)); }

  void encode(const SaveCommand& command) {
    const SharedBlock& block = *job_.saves[command.save].block;
    add_copy({block.pages().start, block.size_bytes(), block.segment().binding.id, 0, Space::segment},
             on_link(command.from));
  }

  /// An input was staged before the job ran, so what earlier commands wrote to the same ordinary memory is
  /// uploaded over it.
  void bring_upload_up_to_date(const Place& to, std::uint32_t input_index) {
    const HostUse& input = job_.hosts[input_index];
    const auto earlier = std::span(job_.hosts).first(input.is_staged ? input_index : 0);
    // Nothing before the last output that covers it all matters.
    const auto covering = std::find_if(earlier.rbegin(), earlier.rend(), [&](const HostUse& use) {
      return use.is_output && use.addresses().contains(input.addresses());
    });
    for (const HostUse& output :
         covering == earlier.rend() ? earlier : earlier.last(covering - earlier.rbegin() + 1)) {
      if (output.is_output && output.addresses().overlaps(input.addresses())) {
        const std::uint8_t* start = std::max(input.data, output.data);
        const std::uint8_t* end = std::min(input.data + input.size_bytes, output.data + output.size_bytes);
        const auto size_bytes = static_cast<std::uint64_t>(end - start);
        add_copy({to.offset_bytes() + (start - input.data), size_bytes, to.id(), to.variable(), to.space()},
                 in_segment(output, start - output.data, size_bytes));
      }
    }
  }

  static Place in_segment(const HostUse& use, std::uint64_t offset_bytes, std::uint64_t size_bytes) {
    const SharedBlock& block = *use.block;
    const std::uint64_t start = block.pages().start + (use.is_staged ? 0 : use.data - block.data());
    return {start + offset_bytes, size_bytes, block.segment().binding.id, 0, Space::segment};
  }

  [[nodiscard]] Place on_link(const Place& place) const {
    std::uint32_t id = place.id();
    if (place.space() == Space::segment) {
      return in_segment(job_.hosts[id], place.offset_bytes(), place.size_bytes());
    }
    if (place.space() == Space::buffer) {
      id = job_.buffers[id].buffer->binding.id;
    } else if (place.space() == Space::variable) {
      id = job_.modules[id].module->binding.id;
    }
    return {place.offset_bytes(), place.size_bytes(), id, place.variable(), place.space()};
  }

  void add_copy(const Place& to, const Place& from) { add(wire::CreateCopy(builder_, &to, &from)); }

  template <typename Action>
  void add(flatbuffers::Offset<Action> action) {
    commands_.push_back(
        wire::CreateCommand(builder_, wire::ActionTraits<Action>::enum_value, action.Union()));
  }

  flatbuffers::FlatBufferBuilder& builder_;
  const Job& job_;
  std::vector<flatbuffers::Offset<wire::Command>> commands_;
};

}  // namespace

ByteView encode_job(flatbuffers::FlatBufferBuilder& builder, const Job* job, Link& link) {
  builder.Clear();
  const auto commands = job != nullptr ? Encoder(builder, *job).encode_commands() : 0;
  const auto scratch = job != nullptr ? some_of(builder, job->scratch_bytes, SIZE_MAX) : 0;
  const auto free_buffers = some_of(builder, link.free_buffers, kMostFrees);
  const auto free_modules = some_of(builder, link.free_modules, kMostFrees);
  const auto seen_failures = some_of(builder, link.seen_failures, kMostFrees);
  builder.Finish(
      wire::CreateJob(builder, job != nullptr ? job->id : 0, job != nullptr ? job->timeout_ms : 0, scratch,
                      commands, free_buffers, free_modules, seen_failures, link.completions().position(),
                      job != nullptr ? job->priority : wire::Priority::web,
                      job != nullptr ? job->suspicion : wire::Suspicion::none, job != nullptr && job->times));
  return {builder.GetBufferPointer(), builder.GetSize()};
}

void note_frees_sent(Link& link) {
  const auto forget = [](auto& list) {
    list.erase(list.begin(), list.begin() + static_cast<std::ptrdiff_t>(std::min(list.size(), kMostFrees)));
  };
  forget(link.free_buffers);
  forget(link.free_modules);
  forget(link.seen_failures);
}

}  // namespace fgpu::client
