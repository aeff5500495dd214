#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "client-lib/core/arena.hpp"
#include "client-lib/core/device_buffer.hpp"
#include "client-lib/core/job_signal.hpp"
#include "client-lib/core/module.hpp"
#include "protocol/ops/gemm.hpp"
#include "wire/job_generated.h"

namespace fgpu::client {

// Commands are as in job.fbs, but independent of any link: each id is an index into one of the job's own
// lists (`hosts` for a segment, `buffers`, `scratch_bytes` or `modules`).

struct AllocateCommand {
  std::uint32_t buffer;
};

struct CopyCommand {
  wire::Place to;
  wire::Place from;
};

struct ConvertCommand {
  wire::Place to;
  wire::Place from;
  wire::Dtype to_dtype;
  wire::Dtype from_dtype;
};

struct FillCommand {
  wire::Place to;
  std::uint64_t pattern;
  std::uint8_t pattern_bytes;
};

struct LaunchCommand {
  std::uint32_t module;
  std::uint32_t kernel;
  wire::LaunchShape shape;
  Bytes parameters;
  std::vector<wire::Pointer> pointers;
  bool raw = false;
};

struct ReduceCommand {
  wire::Place to;
  wire::Place from;
  wire::Dtype dtype;
  wire::Reduction reduction;
};

struct GemmCommand {
  wire::Place a;
  wire::Place b;
  wire::Place c;
  wire::GemmShape shape;
};

struct CopyStridedCommand {
  wire::Place to;
  wire::Place from;
  wire::Box box;
  wire::Pitch to_pitch;
  wire::Pitch from_pitch;
};

struct FillStridedCommand {
  FillCommand fill;
  wire::Box box;
  wire::Pitch pitch;
};

struct TimestampCommand {
  wire::Place to;
};

struct DecodeJpegCommand {
  wire::Place to;
  wire::Place from;
  wire::ImageShape shape;
};

struct MeasureMemoryCommand {};

/// Downloads to the block of one of the job's `saves`.
struct SaveCommand {
  wire::Place from;
  std::uint32_t save;
};

struct ImageCommand {
  wire::Place to;
  wire::Place from;
  std::optional<wire::Place> second;
  std::shared_ptr<const wire::ImageStepT> step;
};

using Command =
    std::variant<AllocateCommand, CopyCommand, ConvertCommand, FillCommand, LaunchCommand, ReduceCommand,
                 GemmCommand, CopyStridedCommand, FillStridedCommand, TimestampCommand, MeasureMemoryCommand,
                 DecodeJpegCommand, SaveCommand, ImageCommand>;

/// Host memory that one command reads, or writes.
struct HostUse {
  std::uint8_t* data;
  std::size_t size_bytes;
  bool is_output;

  /// The shared array that it lies in, if any.
  std::shared_ptr<SharedBlock> array;

  /// From submission: that array, or a staging copy.
  std::shared_ptr<SharedBlock> block;
  bool is_staged = false;
  /// A kernel works on it where it is.
  bool cannot_be_staged = false;
  /// For a matrix with gaps, which another thread may be filling: only its own bytes are copied out. In
  /// bytes.
  std::optional<GemmOperand> matrix;

  [[nodiscard]] Range addresses() const { return {reinterpret_cast<std::uintptr_t>(data), size_bytes}; }
};

struct BufferUse {
  std::shared_ptr<DeviceBuffer> buffer;
  /// False if the job's first use of it overwrites all of it.
  bool needs_contents;
  bool writes;
  /// The loss that queueing this job ended, to be put back if the job fails.
  std::optional<Error> ended_loss;
};

struct ModuleUse {
  std::shared_ptr<Module> module;
  /// What the commands' kernel and variable indices refer to.
  std::shared_ptr<const Catalog> catalog;
  /// It may change variables otherwise than by `variable_writes`.
  bool launches = false;
};

struct VariableWrite {
  std::uint32_t module;
  std::string symbol;
  Bytes value;
};

/// A buffer's or a variable's contents, on their way to its recipe.
struct Save {
  std::shared_ptr<DeviceBuffer> buffer;
  /// From submission.
  std::shared_ptr<SharedBlock> block;
  /// DeviceBuffer::changes as of the job.
  std::uint64_t changes = 0;
  bool is_written_later = false;
};

/// What a job does and all that it holds: enough to send it again on another link.
struct JobDescription {
  std::vector<Command> commands;
  std::vector<HostUse> hosts;
  std::vector<BufferUse> buffers;
  std::vector<std::uint64_t> scratch_bytes;
  std::vector<ModuleUse> modules;
  std::vector<VariableWrite> variable_writes;
  std::vector<Save> saves;
  std::uint32_t raw_launches = 0;
  bool needs_blas = false;
};

/// Change and destroy it with the client locked.
struct Job : JobDescription {
  enum class State : std::uint8_t {
    building,
    /// fgpu_job_submit() has begun.
    submitting,
    queued,
    /// It succeeded, and its staged outputs are still to be copied out,
    finished,
    /// or are being copied out by a thread that does not hold the lock.
    delivering,
    done
  };

  [[nodiscard]] bool has_ended() const { return state >= State::finished; }

  [[nodiscard]] bool decodes_jpeg() const {
    return std::ranges::any_of(
        commands, [](const Command& each) { return std::holds_alternative<DecodeJpegCommand>(each); });
  }

  std::atomic<State> state = State::building;
  std::optional<Failure> failure;
  /// The buffers, each with its DeviceBuffer::losses, whose loss that failure reports.
  std::vector<std::pair<std::weak_ptr<DeviceBuffer>, std::uint64_t>> reported_losses;
  std::uint32_t timeout_ms = 0;
  wire::Priority priority = wire::Priority::web;
  wire::Suspicion suspicion = wire::Suspicion::none;

  /// Set if they have been asked for, and filled in when it succeeds.
  std::optional<wire::JobTimes> times;

  /// The answer to a MeasureMemoryCommand.
  std::uint64_t available_bytes = 0;

  std::uint64_t id = 0;
  int attempts = 0;
  /// Against the broker's max_job_attempts.
  std::uint32_t attempts_charged = 0;
  /// When it first found the queue full.
  std::optional<TimePoint> refused_at;
  TimePoint queued_at;

  /// The library made it, to restore or snapshot handles; it changes no handle's state and is never resent.
  bool is_internal = false;
  bool touches_host = false;
  /// Its handle is gone.
  bool released = false;
  bool result_seen = false;
  std::optional<JobSignal> signal;
};

}  // namespace fgpu::client
