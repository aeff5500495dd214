#pragma once

#include <memory>
#include <optional>
#include <string>

#include "client-lib/core/arena.hpp"
#include "client-lib/core/module.hpp"
#include "wire/job_generated.h"

namespace fgpu::client {

/// One version of a published buffer, which its file keeps whatever becomes of the name.
struct PublishedFile {
  std::string name;
  wire::PublishedInfoT info;
  GuardedDescriptor file;
};

struct ModuleVariable {
  std::shared_ptr<Module> module;
  std::string name;

  [[nodiscard]] std::uint32_t index() const { return module->catalog->find_variable(name); }
};

struct JobDescription;

struct JobScratch {
  const JobDescription* job;
  /// Into its `scratch_bytes`.
  std::uint32_t index;
};

/// The recipe for a buffer on the device. Make and destroy it with the client locked.
struct DeviceBuffer : std::enable_shared_from_this<DeviceBuffer> {
  explicit DeviceBuffer(std::size_t size);
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  ~DeviceBuffer();

  /// Frees it on the link, behind the jobs that are queued there.
  void unbind(Link* link);

  /// Throws if it is published. `what` names it.
  void check_writable(std::string_view what) const;

  /// A job that may write it has been queued.
  void note_change();

  /// A raw launch may have written it through an address that is stored in memory.
  void note_unseen_writes(const Link& link);

  /// Moves `saved`, if any, to `snapshot`.
  void settle_save();

  /// The link that held it has gone.
  void note_link_dropped();

  /// A job that should have written it is lost, perhaps after earlier ones were sent to this new link.
  void note_ruined(Link* link);

  /// A caller has been told of that one of its `losses`.
  void note_loss_seen(std::uint64_t number);

  /// Throws if its contents are gone. An inherited buffer says so once, and then has its snapshot's.
  void check_contents();

  const std::size_t size_bytes;
  Binding binding;
  /// Only queued jobs hold it.
  bool is_released = false;
  /// If set, that is its contents, and it cannot be written.
  std::optional<PublishedFile> published;

  /// If either is set, it has no memory of its own, and jobs name that instead.
  std::optional<ModuleVariable> variable;
  std::optional<JobScratch> scratch;

  /// On the link of its binding.
  wire::Placement placement;
  /// What the application knows it by, or 0.
  std::uint64_t address = 0;
  /// Link::raw_launches when it got that address, or its last snapshot.
  std::uint64_t raw_launches_seen = 0;
  /// Blocks that overlap that address, held so that the engine does not offer them again.
  std::vector<Binding> decoys;

  /// Its contents at the last fork or save, which a new link starts it with.
  std::optional<Bytes> snapshot;
  /// A newer snapshot, still in the memory that it was downloaded to.
  std::shared_ptr<SharedBlock> saved;
  /// The snapshot was inherited or saved, and is kept even after the buffer changes.
  bool keeps_snapshot = false;
  /// It may differ from the snapshot, or has been written if there is none.
  bool changed = false;
  std::uint64_t changes = 0;
  /// A job that names it may have written it.
  bool is_written = false;

  /// Why it has no contents, until it is wholly overwritten.
  std::optional<Error> loss;
  /// How often it has lost them.
  std::uint64_t losses = 0;
  /// The failure of a job that should have written it and that nobody waited for. Reported once, first.
  std::optional<Failure> unseen_failure;
};

}  // namespace fgpu::client
