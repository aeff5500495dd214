#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "client-lib/core/job.hpp"

namespace fgpu::client {

using Lock = std::unique_lock<std::mutex>;

/// All of this process's state, under one mutex, which a fork holds too. A function that takes the Lock may
/// let go of it for a while; any other keeps it throughout.
struct Client {
  std::mutex mutex;
  /// A job has ended or been delivered, or the link's listener has left.
  std::condition_variable changed;

  Settings settings;
  /// Null until first needed, and after a fork or a failure.
  std::shared_ptr<Link> link;
  std::uint64_t links_made = 0;
  /// Hello.process. 0 until first needed, and after a fork.
  std::uint64_t process = 0;
  Arena arena;
  std::unordered_set<DeviceBuffer*> buffers;
  std::unordered_set<Module*> modules;
  /// The buffers that have an address, by it.
  std::map<std::uint64_t, DeviceBuffer*> addresses;
  std::uint64_t invented_address_bytes = 0;

  std::uint64_t last_job_id = 0;
  /// On the link, oldest first.
  std::deque<std::shared_ptr<Job>> unfinished;
  /// Submitted jobs that have yet to write ordinary host memory, oldest first.
  std::deque<std::shared_ptr<Job>> undelivered;
  /// The first failure of a job that nobody waited for.
  std::optional<Failure> unseen_failure;
  /// Shared arrays that a failed job should have written, until a caller has seen why it did not.
  std::vector<std::pair<std::weak_ptr<SharedBlock>, Failure>> spoiled_arrays;
  /// The jobs that have a JobSignal.
  std::unordered_set<Job*> signalled;
  /// How long the last job took, to judge whether the next is worth spinning for.
  Clock::duration last_job_time{};
  flatbuffers::FlatBufferBuilder builder;
  Bytes completion_record;

  /// Connects if there is no link.
  Link& connected();

  /// If that is an input in one of spoiled_arrays, why. Otherwise null.
  [[nodiscard]] const Failure* find_spoiled(const HostUse& use) const;

  /// A caller has been told of the failure, so later jobs no longer inherit it.
  void note_seen(const Failure& failure);
};

/// Made when the library loads and never destroyed, so that any call may come at any time.
Client& the_client();

/// Lets go of a lock for a scope.
class Unlocked {
 public:
  explicit Unlocked(Lock& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }

 private:
  Lock& lock_;
};

}  // namespace fgpu::client
