#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "client-lib/dropin/errors.hpp"
#include "forkgpu/raw.h"

namespace fgpu::dropin {

struct Release {
  void operator()(fgpu_buffer* buffer) const { fgpu_buffer_release(buffer); }
  void operator()(fgpu_module* module) const { fgpu_module_release(module); }
  void operator()(fgpu_function* function) const { fgpu_function_release(function); }
  void operator()(fgpu_job* job) const { fgpu_job_release(job); }
  void operator()(void* shared) const { fgpu_shared_free(shared); }
};

template <typename T>
using Owned = std::unique_ptr<T, Release>;

/// Owns what `function(arguments..., &made)` makes.
template <typename T, typename Function, typename... Arguments>
Owned<T> make(Function function, Arguments... arguments) {
  T* made = nullptr;
  check(function(arguments..., &made));
  return Owned<T>(made);
}

/// A context only says what is destroyed with it. Its settings are hints, which are kept and not acted on.
struct Context {
  unsigned flags = 0;
  int uses = 0;
  int cache_config = 0;
  int shared_memory_config = 1;
  std::map<int, std::size_t> limits_bytes;
};

struct Allocation {
  Handle context;
  Owned<fgpu_buffer> buffer;
  std::size_t size_bytes;
  // See kept_memory.hpp.
  std::uint64_t waits_at_birth = 0;
  bool is_inherited = false;
  /// It had no contents at the fork.
  bool is_scratch = false;
  /// During set-up, by a copy or a memset; and since it was last saved.
  bool was_set = false;
  bool needs_saving = false;
  /// Its fgpu_buffer_state.losses when an error last told of them, and when it was last saved.
  std::uint32_t losses_told = 0;
  std::uint32_t losses_when_saved = 0;
  /// Process::losses once that error was counted.
  std::uint64_t rolled_back_in = 0;
};

struct HostAllocation {
  Handle context;
  /// Null if the application's own memory was registered.
  Owned<void> shared;
  std::size_t size_bytes;
  unsigned flags;
};

struct Module {
  Handle context;
  Owned<fgpu_module> module;
  std::map<std::string, Handle> functions;
  /// Kept so that their addresses last.
  std::map<std::string, Owned<fgpu_buffer>> variables;
};

struct Function {
  Handle context;
  Owned<fgpu_function> function;
  std::vector<fgpu_parameter> parameters;
  /// Those that the application has set.
  std::map<int, int> attributes;
};

/// A job that a stream or an event may wait for.
struct Ticket {
  Owned<fgpu_job> job;
  std::uint64_t number = 0;
  /// An event's job writes it.
  std::uint64_t timestamp_ns = 0;
};

struct Stream {
  Handle context;
  unsigned flags;
  std::shared_ptr<Ticket> last;
};

struct Event {
  Handle context;
  unsigned flags;
  std::shared_ptr<Ticket> last;
};

/// Objects of one kind, by handle. No handle is used twice, so a stale one is refused.
template <typename T>
class Registry {
 public:
  Registry(const char* kind, Handle first, Result refusal = Result::invalid_handle)
      : kind_(kind), last_(first), refusal_(refusal) {}

  Handle add(T object) {
    last_ += kSpacing;
    objects.emplace(last_, std::make_shared<T>(std::move(object)));
    return last_;
  }

  [[nodiscard]] const std::shared_ptr<T>& at(Handle handle) const {
    const auto found = objects.find(handle);
    if (found == objects.end()) {
      throw Refusal(refusal_, std::string("the ") + kind_ + " has been destroyed, or was never made");
    }
    return found->second;
  }

  void remove(Handle handle) {
    static_cast<void>(at(handle));
    objects.erase(handle);
  }

  std::unordered_map<Handle, std::shared_ptr<T>> objects;

 private:
  /// Each kind's handles have their own remainder.
  static constexpr Handle kSpacing = 0x100;

  const char* kind_;
  Handle last_;
  Result refusal_;
};

using Lock = std::unique_lock<std::mutex>;

/// All of the stand-in's state, under one mutex, which a fork holds too and which no wait does.
struct Process {
  std::mutex mutex;
  /// Set once, by cuInit(), after `device`.
  std::atomic<bool> is_initialised = false;
  fgpu_device_info device{};

  Registry<Context> contexts{"context", 0x10, Result::invalid_context};
  Handle primary_context = contexts.add({});
  Registry<Module> modules{"module", 0x20};
  Registry<Function> functions{"function", 0x30};
  Registry<Stream> streams{"stream", 0x40};
  Registry<Event> events{"event", 0x50};
  std::map<Address, Allocation> allocations;
  std::map<const std::uint8_t*, HostAllocation> host_allocations;
  /// The calls that stderr has been told of.
  std::set<std::string> refused;

  // The queue's.
  /// Those whose results no wait has taken, oldest first.
  std::deque<std::shared_ptr<Ticket>> tickets;
  std::uint64_t tickets_made = 0;
  /// How many times work has been lost, and why it last was.
  std::atomic<std::uint64_t> losses = 0;
  std::optional<forkgpu::Error> last_loss;
  int engine_pid = 0;

  // Kept memory's.
  enum class Phase : std::uint8_t { before_launch, before_wait, set_up };
  std::atomic<Phase> phase = Phase::before_launch;
  /// Whether it was made after set-up, its size and its address: the order in which they are saved.
  std::set<std::tuple<bool, std::size_t, Address>> kept;
  /// Small allocations that will be kept if they last, each after its `waits_at_birth`.
  std::deque<std::pair<std::uint64_t, Address>> young;
  std::uint64_t waits = 0;
  std::size_t saved_in_setup_bytes = 0;
  /// Each variable's fgpu_buffer_state.losses when it was last written or refused.
  std::map<Address, std::uint32_t> variable_losses;
  std::atomic<bool> may_need_saving = false;
  std::atomic<bool> has_unsaved_changes = false;
};

/// Made when the library loads and never destroyed, so that any call may come at any time.
Process& process();

/// Throws unless cuInit() has succeeded.
void require_initialised();

/// The same, or if the ordinal is not 0: the broker's device is the only one.
void require_device(int ordinal);

/// The calling thread's. Throws if it has none.
Handle current_context();

/// call(), for a function that needs a context.
template <typename Body>
Result call_in_context(Body body) noexcept {
  return call([&] {
    current_context();
    return body();
  });
}

/// A share of the object, to use without the lock.
template <typename T>
std::shared_ptr<T> find(const Registry<T>& registry, Handle handle) {
  const Lock lock(process().mutex);
  return registry.at(handle);
}

}  // namespace fgpu::dropin
