#include "client-lib/core/inherited_device_state.hpp"

#include <algorithm>

#include "client-lib/core/binding.hpp"
#include "client-lib/core/recovery.hpp"

namespace fgpu::client {
namespace {

/// Held, because waiting for a download ends other jobs, and those may be the last to hold a handle.
template <typename Handle>
std::vector<std::shared_ptr<Handle>> hold_all(const std::unordered_set<Handle*>& handles) {
  std::vector<std::shared_ptr<Handle>> held;
  held.reserve(handles.size());
  for (Handle* handle : handles) {
    held.push_back(handle->shared_from_this());
  }
  return held;
}

bool jobs_can_change(const Module& module, std::uint32_t variable) {
  const Catalog& catalog = *module.catalog;
  return (!catalog.description.variables[variable]->constant || module.variable_buffers.contains(variable)) &&
         catalog.loaded.initial_fingerprints[variable] != 0;
}

/// If the link turns out to be broken, the child gets what this process has once that link is dropped.
template <typename Take>
void snapshot_on_live_link(Client& client, Take take) {
  try {
    take();
  } catch (const Error&) {
    if (!client.link || !client.link->is_broken()) {
      throw;
    }
    drop_link(client);
    take();
  }
}

}  // namespace

void InheritedDeviceState::take_snapshots(Client& client, std::uint64_t allowance_bytes) {
  allowance_bytes_ = allowance_bytes;
  const auto take_each = [&](const auto& handles) {
    for (const auto& handle : handles) {
      try {
        snapshot_on_live_link(client, [&] { snapshot(client, *handle); });
      } catch (const std::exception&) {
        refusals_.emplace(handle.get(), current_error());
      }
    }
  };
  try {
    drop_link_if_broken(client);
    // NOLINTNEXTLINE(bugprone-empty-catch): each snapshot meets it again, and records it.
  } catch (const std::exception&) {
  }
  take_each(hold_all(client.modules));
  auto buffers = hold_all(client.buffers);
  std::ranges::sort(buffers, {}, &DeviceBuffer::size_bytes);
  take_each(buffers);
}

void InheritedDeviceState::snapshot(Client& client, Module& module) {
  if (!client.link || !client.link->has(module.binding)) {
    // One from before the link went still holds, so a respawned worker starts as its siblings did.
    return;
  }
  if (!module.launched) {
    module.snapshot.reset();
    return;
  }
  const Catalog& catalog = *module.catalog;
  const auto count = static_cast<std::uint32_t>(catalog.description.variables.size());
  std::uint64_t size_bytes = 0;
  for (std::uint32_t index = 0; index < count; ++index) {
    size_bytes += jobs_can_change(module, index) ? catalog.description.variables[index]->size_bytes : 0;
  }
  spend(size_bytes, "a module with variables");
  if (module.snapshot) {
    return;
  }
  std::map<std::uint32_t, Bytes> downloaded;
  for (std::uint32_t index = 0; index < count; ++index) {
    if (jobs_can_change(module, index)) {
      downloaded[index] = download(client, module, index);
    }
  }
  module.snapshot.emplace();
  for (auto& [index, value] : downloaded) {
    // One that is as it was loaded is left to the child's own load: it may hold addresses within the module.
    const bool as_loaded = fingerprint(value) == catalog.loaded.initial_fingerprints[index];
    (*module.snapshot)[catalog.description.variables[index]->symbol] = as_loaded ? Bytes() : std::move(value);
  }
}

void InheritedDeviceState::snapshot(Client& client, DeviceBuffer& buffer) {
  if (buffer.is_released) {
    return;
  }
  if (client.link) {
    buffer.note_unseen_writes(*client.link);
  }
  buffer.settle_save();
  if (!buffer.is_written && !buffer.snapshot && buffer.size_bytes > allowance_bytes_) {
    // Far more likely scratch than written through a stored address.
    return;
  }
  if (buffer.changed || buffer.snapshot) {
    spend(buffer.size_bytes, "a device buffer");
  }
  if (buffer.changed && !buffer.loss) {
    buffer.snapshot = download(client, buffer);
    buffer.saved.reset();
    buffer.changed = false;
    // Any raw launch counts as a change, which must not cost later children their table.
    buffer.keeps_snapshot |= buffer.address != 0;
  }
}

void InheritedDeviceState::spend(std::uint64_t size_bytes, std::string_view what) {
  if (size_bytes > allowance_bytes_) {
    fail(Status::invalid_argument,
         "{} of {} bytes was filled before a fork and did not fit in inherit_bytes, so this process does not "
         "have "
         "its contents; raise that setting, make it after the fork, or publish it if it is only read",
         what, size_bytes);
  }
  allowance_bytes_ -= size_bytes;
}

void InheritedDeviceState::apply(Client& client) {
  for (Module* module : client.modules) {
    if (const auto refusal = refusals_.find(module); refusal != refusals_.end()) {
      module->loss = refusal->second;
    } else if (module->snapshot) {
      module->snapshot->merge(module->values);
      module->values = std::move(*module->snapshot);
    }
    module->snapshot.reset();
  }
  for (DeviceBuffer* buffer : client.buffers) {
    if (const auto refusal = refusals_.find(buffer); refusal != refusals_.end()) {
      buffer->loss = refusal->second;
      buffer->snapshot.reset();
    }
    buffer->saved.reset();
    buffer->keeps_snapshot = buffer->snapshot.has_value();
    buffer->changed = false;
    buffer->unseen_failure.reset();
  }
}

}  // namespace fgpu::client
