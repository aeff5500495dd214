#include "client-lib/dropin/kept_memory.hpp"

#include <algorithm>
#include <ranges>

namespace fgpu::dropin {
namespace {

using Phase = Process::Phase;

/// Before the first launch, and again at the end of set-up.
constexpr std::size_t kMostSetupBytes = 256 << 20;
/// At each wait: 20 microseconds of the bus, and as many allocations as are quick to look at.
constexpr std::size_t kMostSavedBytes = 1 << 20;
constexpr std::size_t kMostSavedAllocations = 64;
constexpr std::uint64_t kWaitsToBeKept = 3;
constexpr std::size_t kMostYoung = 1024;

fgpu_buffer_state state_of(const fgpu_buffer* buffer) {
  fgpu_buffer_state state{};
  static_cast<void>(fgpu_buffer_get_state(buffer, &state));
  return state;
}

/// Gathers saves with the lock, to be submitted without it.
class Saves {
 public:
  /// False if it has changed and does not fit.
  bool add(Allocation& allocation, std::size_t& spent_bytes, std::size_t most_bytes) {
    const fgpu_buffer_state state = state_of(allocation.buffer.get());
    if (state.has_changed == 0 || state.is_lost != 0) {
      return true;
    }
    if (spent_bytes + allocation.size_bytes > most_bytes) {
      return false;
    }
    if (!job_) {
      job_ = make<fgpu_job>(fgpu_job_create);
    }
    check(fgpu_job_save(job_.get(), allocation.buffer.get()));
    spent_bytes += allocation.size_bytes;
    allocation.needs_saving = false;
    allocation.losses_when_saved = state.losses;
    if (++count_ % kMostSavedAllocations == 0) {
      full_.push_back(std::move(job_));
    }
    return true;
  }

  /// False if there is no shared memory for them.
  bool submit() {
    full_.push_back(std::move(job_));
    return std::ranges::all_of(full_, [](const Owned<fgpu_job>& job) {
      const fgpu_status status = job ? fgpu_job_submit(job.get()) : FGPU_OK;
      return status != FGPU_OUT_OF_MEMORY && check(status);
    });
  }

 private:
  Owned<fgpu_job> job_;
  std::vector<Owned<fgpu_job>> full_;
  std::size_t count_ = 0;
};

Allocation& allocation_of(const std::tuple<bool, std::size_t, Address>& key) {
  return process().allocations.at(std::get<2>(key));
}

template <typename Wanted>
void save_set_up_memory(Wanted wanted) {
  Saves saves;
  Lock lock(process().mutex);
  for (const auto& key : process().kept) {
    if (Allocation& allocation = allocation_of(key); wanted(allocation)) {
      saves.add(allocation, process().saved_in_setup_bytes, kMostSetupBytes);
    }
  }
  lock.unlock();
  saves.submit();
}

void keep_those_that_last() {
  Process& all = process();
  for (++all.waits; !all.young.empty() && all.young.front().first + kWaitsToBeKept <= all.waits;
       all.young.pop_front()) {
    const auto found = all.allocations.find(all.young.front().second);
    if (found != all.allocations.end() && found->second.waits_at_birth == all.young.front().first) {
      all.kept.emplace(true, found->second.size_bytes, found->first);
    }
  }
}

void save_small_memory() {
  Saves saves;
  Lock lock(process().mutex);
  keep_those_that_last();
  bool is_all_saved = process().kept.size() <= kMostSavedAllocations;
  std::size_t spent_bytes = 0;
  for (const auto& key : process().kept | std::views::take(kMostSavedAllocations)) {
    is_all_saved &= saves.add(allocation_of(key), spent_bytes, kMostSavedBytes);
  }
  lock.unlock();
  process().has_unsaved_changes = !saves.submit() || !is_all_saved;
}

}  // namespace

void add_allocation(Address address, Allocation allocation) {
  Process& all = process();
  allocation.waits_at_birth = all.waits;
  if (all.phase != Phase::set_up) {
    all.kept.emplace(false, allocation.size_bytes, address);
  } else if (allocation.size_bytes <= kMostSavedBytes && all.young.size() < kMostYoung) {
    all.young.emplace_back(all.waits, address);
  }
  all.allocations.emplace(address, std::move(allocation));
}

void add_variable(Address address, const fgpu_buffer* buffer) {
  process().variable_losses.try_emplace(address, state_of(buffer).losses);
}

Allocations::iterator remove_allocation(Allocations::iterator entry) {
  for (const bool is_late : {false, true}) {
    process().kept.erase({is_late, entry->second.size_bytes, entry->first});
  }
  return process().allocations.erase(entry);
}

void inherit_allocations() {
  Process& all = process();
  all.kept.clear();
  all.young.clear();
  for (auto& [address, allocation] : all.allocations) {
    const fgpu_buffer_state state = state_of(allocation.buffer.get());
    allocation.is_inherited = true;
    allocation.is_scratch = state.is_saved == 0 && state.is_lost == 0;
    allocation.was_set = allocation.needs_saving = false;
    allocation.rolled_back_in = 0;
    all.kept.emplace(false, allocation.size_bytes, address);
  }
  for (auto& [address, losses] : all.variable_losses) {
    fgpu_array variable{};
    static_cast<void>(fgpu_array_at(address, &variable));
    losses = state_of(Owned<fgpu_buffer>(variable.buffer).get()).losses;
  }
  all.phase = Phase::before_launch;
  all.saved_in_setup_bytes = 0;
}

bool revive_kept_memory() {
  bool any_was_lost = false;
  for (const auto& key : process().kept) {
    Allocation& allocation = allocation_of(key);
    const fgpu_buffer_state state = state_of(allocation.buffer.get());
    if (state.is_lost != 0 && (state.is_saved != 0 || allocation.is_scratch)) {
      static_cast<void>(fgpu_buffer_revive(allocation.buffer.get()));
    }
    if (std::exchange(allocation.losses_told, state.losses) != state.losses) {
      allocation.rolled_back_in = process().losses + 1;
      any_was_lost = true;
    }
  }
  return any_was_lost;
}

void after_write(Address start, const fgpu_buffer* buffer, bool is_whole) {
  if (buffer == nullptr) {
    return;
  }
  Saves saves;
  Lock lock(process().mutex);
  const auto found = process().allocations.find(start);
  if (found == process().allocations.end()) {
    process().variable_losses[start] = state_of(buffer).losses;
  } else if (process().phase != Phase::set_up) {
    found->second.was_set = found->second.needs_saving = true;
    // A program may write the parts of one in any number of calls.
    if (is_whole && process().phase == Phase::before_launch) {
      saves.add(found->second, process().saved_in_setup_bytes, kMostSetupBytes);
      lock.unlock();
      saves.submit();
    }
  }
}

void before_launch() {
  if (Phase expected = Phase::before_launch;
      process().phase.compare_exchange_strong(expected, Phase::before_wait)) {
    save_set_up_memory([](const Allocation& allocation) { return allocation.needs_saving; });
    const Lock lock(process().mutex);
    process().saved_in_setup_bytes = 0;
  }
}

void before_wait() {
  if (Phase expected = Phase::before_wait; process().phase.compare_exchange_strong(expected, Phase::set_up)) {
    // Kernels may have computed tables. An inherited one has its contents already, in pages that workers
    // share.
    save_set_up_memory([](const Allocation& allocation) {
      return allocation.size_bytes > kMostSavedBytes && (!allocation.is_inherited || allocation.was_set);
    });
  }
  if (process().may_need_saving.exchange(false)) {
    save_small_memory();
  }
}

void check_not_rolled_back(Address start, const fgpu_buffer* buffer, std::uint64_t losses_told) {
  const fgpu_buffer_state state = state_of(buffer);
  if (buffer == nullptr || state.losses == 0 || state.has_changed != 0) {
    return;
  }
  const Lock lock(process().mutex);
  const auto found = process().allocations.find(start);
  const bool is_stale = found == process().allocations.end()
                            ? std::exchange(process().variable_losses[start], state.losses) != state.losses
                            : state.losses != found->second.losses_when_saved &&
                                  (!found->second.is_inherited || losses_told < found->second.rolled_back_in);
  if (is_stale) {
    throw forkgpu::Lost(
        "the memory lost what kernels wrote to it when the engine was replaced; write it again");
  }
}

}  // namespace fgpu::dropin
