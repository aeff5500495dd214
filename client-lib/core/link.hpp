#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "client-lib/core/lifeline.hpp"
#include "client-lib/core/settings.hpp"
#include "protocol/ring.hpp"
#include "protocol/shared_memory.hpp"

namespace fgpu::client {

/// How long the broker may take over a request that involves the engine but no compiler.
inline constexpr std::chrono::seconds kRequestTimeout{120};

/// What a handle is called on one link.
struct Binding {
  /// Link::generation(), or 0 for none.
  std::uint64_t link = 0;
  std::uint32_t id = 0;
};

/// A client's lifeline, ring and ids. It is disposable: a fork or any failure drops it whole.
class Link {
 public:
  /// Connects, starting the private broker if need be. `generation` is new to this process and its ancestors.
  /// `process` is Hello's.
  static std::shared_ptr<Link> connect(const Settings& settings, std::uint64_t generation,
                                       std::uint64_t process);

  Link(Lifeline lifeline, wire::AttachedT attached, std::uint64_t generation, const RingLayout& layout,
       std::vector<Descriptor> descriptors);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { close_engine_pidfd(); }

  [[nodiscard]] std::uint64_t generation() const { return generation_; }
  [[nodiscard]] bool has(const Binding& binding) const { return binding.link == generation_; }
  [[nodiscard]] Binding new_buffer() { return {generation_, ++last_buffer_id_}; }

  [[nodiscard]] const wire::AttachedT& attached() const { return attached_; }
  [[nodiscard]] const wire::DeviceInfoT& device() const { return *attached_.device; }

  /// The deadline of a job with that timeout, which may be 0.
  [[nodiscard]] std::chrono::milliseconds timeout_of(std::uint32_t timeout_ms) const {
    return std::chrono::milliseconds(timeout_ms != 0 ? timeout_ms : attached_.job_timeout_ms);
  }

  [[nodiscard]] Lifeline& lifeline() { return lifeline_; }
  /// -1 if the application has closed it.
  [[nodiscard]] int doorbell() const { return doorbell_.get(); }
  [[nodiscard]] RingHeader& header() { return header_; }
  [[nodiscard]] RingWriter& jobs() { return jobs_; }
  [[nodiscard]] RingReader& completions() { return completions_; }

  /// Whether the broker or the engine has let go of it. Takes system calls.
  [[nodiscard]] bool is_broken() const { return has_hung_up(doorbell()) || has_hung_up(lifeline_.socket()); }

  /// Whether to ask is_broken() before a job: seldom enough that a busy client pays next to nothing. The ring
  /// cannot tell, because an engine that dies while polling leaves it looking awake.
  [[nodiscard]] bool is_due_a_check(TimePoint now);

  /// False if the engine's process is known to be there still at the deadline.
  [[nodiscard]] bool await_engine_exit(TimePoint deadline) const;

  /// Whether connecting with these settings would reach the same broker and device.
  [[nodiscard]] bool suits(const Settings& settings) const;

  /// In a forked child: lets go of the sockets and the ring without a word to their other ends.
  void disown();

  /// For the next job message to carry.
  std::vector<std::uint32_t> free_buffers;
  std::vector<std::uint32_t> free_modules;
  std::vector<std::uint64_t> seen_failures;

  bool has_blas = false;
  /// Its engine has turned out to have no JPEG decoder.
  bool has_declined_jpeg = false;
  std::uint64_t raw_launches = 0;

  /// A thread sleeps on the doorbell. No other may clear it; they wait for that one to tell them.
  bool has_listener = false;

 private:
  void close_engine_pidfd();

  Lifeline lifeline_;
  wire::AttachedT attached_;
  std::uint64_t generation_;
  GuardedDescriptor doorbell_;
  GuardedDescriptor engine_pidfd_;
  Mapping ring_;
  RingHeader& header_;
  RingWriter jobs_;
  RingReader completions_;
  std::uint32_t last_buffer_id_ = 0;
  TimePoint checked_at_;
};

}  // namespace fgpu::client
