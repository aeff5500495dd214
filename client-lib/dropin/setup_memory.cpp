#include "client-lib/dropin/setup_memory.hpp"

#include <ranges>

namespace fgpu::dropin {
namespace {

/// Of the uploads before the first launch.
constexpr std::size_t kMostSavedUploadBytes = 256 << 20;
/// At each wait: 20 microseconds of the bus, and as many allocations as are quick to look at.
constexpr std::size_t kMostSavedBytes = 1 << 20;
constexpr std::size_t kMostSavedAllocations = 64;

fgpu_buffer_state state_of(const Allocation& allocation) {
  fgpu_buffer_state state{};
  static_cast<void>(fgpu_buffer_get_state(allocation.buffer.get(), &state));
  return state;
}

void add_save(Owned<fgpu_job>& job, Allocation& allocation) {
  if (!job) {
    job = make<fgpu_job>(fgpu_job_create);
  }
  check(fgpu_job_save(job.get(), allocation.buffer.get()));
  allocation.losses_when_saved = state_of(allocation).losses;
}

/// False if there is no shared memory for it.
bool submit_saves(fgpu_job* job) {
  const fgpu_status status = fgpu_job_submit(job);
  return status != FGPU_OUT_OF_MEMORY && check(status);
}

}  // namespace

void add_allocation(Address address, Allocation allocation) {
  allocation.is_setup = !process().has_launched;
  if (allocation.is_setup) {
    process().setup_allocations.emplace(allocation.size_bytes, address);
  }
  process().allocations.emplace(address, std::move(allocation));
}

Allocations::iterator remove_allocation(Allocations::iterator entry) {
  process().setup_allocations.erase({entry->second.size_bytes, entry->first});
  return process().allocations.erase(entry);
}

void inherit_setup_memory() {
  for (auto& [address, allocation] : process().allocations) {
    allocation.is_setup = true;
    allocation.is_inherited = true;
    const fgpu_buffer_state state = state_of(allocation);
    allocation.is_scratch = state.is_saved == 0 && state.is_lost == 0;
    process().setup_allocations.emplace(allocation.size_bytes, address);
  }
  process().has_launched = false;
  process().saved_upload_bytes = 0;
}

bool revive_setup_memory() {
  bool any_was_lost = false;
  for (const auto& [size_bytes, address] : process().setup_allocations) {
    Allocation& allocation = process().allocations.at(address);
    const fgpu_buffer_state state = state_of(allocation);
    if (state.is_lost != 0 && (state.is_saved != 0 || allocation.is_scratch)) {
      static_cast<void>(fgpu_buffer_revive(allocation.buffer.get()));
    }
    any_was_lost |= std::exchange(allocation.losses_told, state.losses) != state.losses;
  }
  return any_was_lost;
}

void save_if_setup_memory(Address address) {
  if (process().has_launched) {
    return;
  }
  Owned<fgpu_job> job;
  if (const Lock lock(process().mutex); process().allocations.contains(address)) {
    Allocation& allocation = process().allocations.at(address);
    if (allocation.is_setup &&
        process().saved_upload_bytes + allocation.size_bytes <= kMostSavedUploadBytes) {
      process().saved_upload_bytes += allocation.size_bytes;
      add_save(job, allocation);
    }
  }
  if (job) {
    submit_saves(job.get());
  }
}

void save_small_setup_memory() {
  if (!process().may_need_saving.exchange(false)) {
    return;
  }
  Owned<fgpu_job> job;
  Lock lock(process().mutex);
  bool is_all_saved = process().setup_allocations.size() <= kMostSavedAllocations;
  std::size_t left_bytes = kMostSavedBytes;
  for (const auto& [size_bytes, address] :
       process().setup_allocations | std::views::take(kMostSavedAllocations)) {
    Allocation& allocation = process().allocations.at(address);
    if (const fgpu_buffer_state state = state_of(allocation); state.has_changed == 0 || state.is_lost != 0) {
      continue;
    }
    if (size_bytes > left_bytes) {
      is_all_saved = false;
      break;
    }
    left_bytes -= size_bytes;
    add_save(job, allocation);
  }
  lock.unlock();
  process().has_unsaved_changes = (job && !submit_saves(job.get())) || !is_all_saved;
}

void check_not_rolled_back(Address address) {
  const Lock lock(process().mutex);
  const auto found = process().allocations.find(address);
  if (found == process().allocations.end() || !found->second.is_setup || found->second.is_inherited) {
    return;
  }
  const fgpu_buffer_state state = state_of(found->second);
  if (state.losses != found->second.losses_when_saved && state.has_changed == 0 && state.is_lost == 0) {
    throw Refusal(
        Result::context_is_destroyed,
        "the allocation lost what kernels wrote to it when the engine was replaced; write it again");
  }
}

}  // namespace fgpu::dropin
