#include "client-lib/core/addresses.hpp"

#include "client-lib/core/binding.hpp"
#include "client-lib/core/job_builder.hpp"
#include "client-lib/core/recovery.hpp"
#include "client-lib/core/submission.hpp"

namespace fgpu::client {
namespace {

// No process maps memory with either bit. The first keeps this process's addresses apart from the engine's.
constexpr std::uint64_t kSharedBit = std::uint64_t{1} << 56;
constexpr std::uint64_t kInventedBit = std::uint64_t{1} << 57;
constexpr std::uint64_t kAlignmentBytes = 256;

constexpr int kMostDecoys = 8192;
/// After this many small decoys, one as large as the range that they fell in takes up the rest of it.
constexpr int kDecoysBeforeFiller = 8;

DeviceBuffer* find_overlap(const Client& client, Range range) {
  const auto after = client.addresses.lower_bound(range.start + std::max<std::uint64_t>(range.size, 1));
  if (after == client.addresses.begin()) {
    return nullptr;
  }
  DeviceBuffer* last = std::prev(after)->second;
  return last->address + std::max<std::uint64_t>(last->size_bytes, 1) > range.start ? last : nullptr;
}

void add_filler(Client& client, DeviceBuffer& stale) {
  const auto filler = std::make_shared<DeviceBuffer>(stale.size_bytes);
  try {
    bind_buffer(client, *filler);
  } catch (const Error& error) {
    if (error.status() != Status::out_of_memory) {
      throw;
    }
  }
  if (find_overlap(client, {filler->placement.address(), filler->size_bytes}) == &stale) {
    stale.decoys.push_back(std::exchange(filler->binding, {}));
  }
}

/// Moves the buffer until it lies clear of every other address. False if it cannot be moved that far.
bool move_clear(Client& client, DeviceBuffer& buffer) {
  for (int decoys = 1; decoys <= kMostDecoys; ++decoys) {
    bind_buffer(client, buffer);
    if (buffer.placement.address() == 0) {
      fail(Status::permission_denied,
           "this user may not have device addresses; see the broker's allow_kernels setting");
    }
    DeviceBuffer* found = find_overlap(client, {buffer.placement.address(), buffer.size_bytes});
    if (found == nullptr || buffer.changed) {
      return found == nullptr;
    }
    const std::shared_ptr<DeviceBuffer> stale = found->shared_from_this();
    std::erase_if(stale->decoys, [&](const Binding& decoy) { return !client.link->has(decoy); });
    stale->decoys.push_back(std::exchange(buffer.binding, {}));
    if (decoys % kDecoysBeforeFiller == 0) {
      add_filler(client, *stale);
    }
  }
  return false;
}

/// The engine zeroes a block when a job first names it, which must come before any write by its address.
void have_cleared(Client& client, Lock& lock, DeviceBuffer& buffer) {
  const auto job = std::make_shared<Job>();
  job->buffers.push_back({buffer.shared_from_this(), true});
  job->commands.emplace_back(FillCommand{{0, 0, 0, 0, wire::Space::buffer}, 0, 1});
  submit_job(client, lock, job);
}

/// 0 if it cannot have its real one.
std::uint64_t find_real_address(Client& client, Lock& lock, DeviceBuffer& buffer) {
  if (const std::optional<ModuleVariable>& variable = buffer.variable) {
    load_module(client, lock, *variable->module);
    const std::uint64_t address = variable->module->catalog->loaded.variable_addresses[variable->index()];
    return find_overlap(client, {address, buffer.size_bytes}) == nullptr ? address : 0;
  }
  const bool is_clear = with_link(client, [&](Link&) { return move_clear(client, buffer); });
  buffer.raw_launches_seen = client.link->raw_launches;
  return is_clear ? buffer.placement.address() : 0;
}

}  // namespace

std::uint64_t address_of(Client& client, Lock& lock, DeviceBuffer& buffer) {
  if (buffer.published) {
    fail(Status::invalid_argument, "a published buffer has no address, because no kernel may write it");
  }
  const std::uint64_t real = buffer.address == 0 ? find_real_address(client, lock, buffer) : 0;
  if (buffer.address != 0) {
    return buffer.address;
  }
  buffer.address = real != 0 ? real : kInventedBit + client.invented_address_bytes;
  client.invented_address_bytes += real != 0 ? 0 : round_up(buffer.size_bytes + 1, kAlignmentBytes);
  client.addresses.emplace(buffer.address, &buffer);
  if (!buffer.variable && !buffer.changed && !buffer.placement.is_clear()) {
    have_cleared(client, lock, buffer);
  }
  return buffer.address;
}

std::uint64_t address_of_shared(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data) | kSharedBit;
}

void forget_address(Client& client, DeviceBuffer& buffer) {
  client.addresses.erase(std::exchange(buffer.address, 0));
  for (const Binding& decoy : std::exchange(buffer.decoys, {})) {
    if (client.link && client.link->has(decoy)) {
      client.link->free_buffers.push_back(decoy.id);
    }
  }
}

std::optional<Pointee> find_pointee(const Client& client, std::uint64_t address) {
  if (const auto after = client.addresses.upper_bound(address); after != client.addresses.begin()) {
    DeviceBuffer* buffer = std::prev(after)->second;
    if (const std::uint64_t offset = address - buffer->address; offset <= buffer->size_bytes) {
      return Pointee{buffer, nullptr, {offset, buffer->size_bytes - offset}};
    }
  }
  // As under CUDA's unified addressing, the host's own address will do too.
  auto* data = reinterpret_cast<std::uint8_t*>(address & ~kSharedBit);  // NOLINT(performance-no-int-to-ptr)
  if (const std::shared_ptr<SharedBlock> array = client.arena.find_array(data)) {
    if (const auto offset = static_cast<std::uint64_t>(data - array->data()); offset <= array->size_bytes()) {
      return Pointee{nullptr, data, {offset, array->size_bytes() - offset}};
    }
  }
  return std::nullopt;
}

}  // namespace fgpu::client
