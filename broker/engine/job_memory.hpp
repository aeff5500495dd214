#pragma once

#include "broker/engine/holdings.hpp"
#include "broker/engine/job.hpp"
#include "broker/ops/lowering.hpp"

namespace fgpu {

/// Throws, naming `what`, if the client has nothing under that id.
template <typename T>
const std::shared_ptr<T>& find_held(const Holdings::Table<T>& table, std::uint32_t id,
                                    std::string_view what) {
  const auto found = table.find(id);
  if (found == table.end()) {
    fail(Status::invalid_argument, "the job names {} {}, which this client does not have", what, id);
  }
  return found->second;
}

/// The memory of a job that is being planned. Turns its places into addresses that its client owns, and makes
/// the job hold them, cleared of other users' data.
class JobMemory {
 public:
  enum class Access : std::uint8_t { reads, overwrites, both };

  JobMemory(Job& job, Holdings& holdings, Device& device, DevicePool& pool)
      : job_(job), holdings_(holdings), device_(device), pool_(pool) {}

  /// The list must outlive this.
  void take_scratch(const flatbuffers::Vector<std::uint64_t>& sizes_bytes);
  Address take_workspace(std::uint64_t size_bytes);
  void allocate(const wire::Allocate& command);

  /// Throws the error of an earlier job that should have written what this reads.
  Range resolve(const wire::Place& place, Access access);
  /// The same, but refuses host memory.
  Range resolve_on_device(const wire::Place& place, Access access);
  /// All the memory that the place lies in.
  Range locate(const wire::Place& place);

  /// Adds a picture to the job's decoding.
  void add_picture(const wire::Place& to, const wire::Place& from, const wire::ImageShape& shape);

  /// A module, with its variables, for a launch.
  const std::shared_ptr<LoadedImage>& use_module(std::uint32_t id);

  static bool is_pooled(const wire::Place& place) {
    return place.space() == wire::Space::buffer || place.space() == wire::Space::scratch;
  }
  [[nodiscard]] bool is_published(const wire::Place& place) const;

  /// Adds nothing if it moves nothing.
  void add_builtin(ops::BuiltinLaunch launch, std::uint64_t moved_bytes);
  void add_step(const Kernel& kernel, const wire::LaunchShape& shape, Bytes parameters);

  /// Takes back what a failed plan made, and says why it failed.
  Failure abandon(const Error& error);

 private:
  DeviceBlock take(std::uint64_t size_bytes);
  DeviceBlock take_guarded(std::uint64_t size_bytes);
  void hold(std::shared_ptr<const void> memory);
  Address cleared(DeviceBlock& block);
  void inherit(const Failure* failure);

  Job& job_;
  Holdings& holdings_;
  Device& device_;
  DevicePool& pool_;
  const flatbuffers::Vector<std::uint64_t>* scratch_bytes_ = nullptr;
  /// By index, whether a command has named it.
  std::vector<bool> scratch_named_;
  std::vector<std::uint32_t> allocated_;
  std::optional<std::uint64_t> cause_;
};

}  // namespace fgpu
