#include "client-lib/core/device_buffer.hpp"

#include "client-lib/core/addresses.hpp"

namespace fgpu::client {

DeviceBuffer::DeviceBuffer(std::size_t size) : size_bytes(checked_size(size, 1)) {
  the_client().buffers.insert(this);
}

DeviceBuffer::~DeviceBuffer() {
  Client& client = the_client();
  client.buffers.erase(this);
  forget_address(client, *this);
  unbind(client.link.get());
}

void DeviceBuffer::unbind(Link* link) {
  if (link != nullptr && link->has(binding)) {
    link->free_buffers.push_back(std::exchange(binding, {}).id);
  }
}

void DeviceBuffer::check_writable(std::string_view what) const {
  if (published) {
    fail(Status::invalid_argument,
         "{} is the published buffer \"{}\", which cannot be written; copy it, or if it is only read, pass "
         "it as In or to a const pointer",
         what, printable(published->name));
  }
}

void DeviceBuffer::note_change() {
  changed = true;
  ++changes;
  if (!keeps_snapshot) {
    snapshot.reset();
  }
}

void DeviceBuffer::note_unseen_writes(const Link& link) {
  if (link.has(binding) && address != 0 && address == placement.address() &&
      std::exchange(raw_launches_seen, link.raw_launches) != link.raw_launches) {
    note_change();
  }
}

void DeviceBuffer::settle_save() {
  if (saved) {
    snapshot.emplace(saved->data(), saved->data() + size_bytes);
    saved.reset();
  }
}

void DeviceBuffer::note_link_dropped() {
  settle_save();
  if (variable && variable->module->launched &&
      !variable->module->catalog->description.variables[variable->index()]->constant) {
    ++losses;
  }
  if (std::exchange(changed, false)) {
    ++losses;
    loss = Error(Status::lost,
                 fmt::format("a device buffer of {} bytes lost its contents when the engine was replaced; {}",
                             size_bytes,
                             snapshot ? "it now has those that it had at the fork or when it was saved"
                                      : "write all of it again"));
  }
}

void DeviceBuffer::note_ruined(Link* link) {
  // So that it starts from its snapshot again.
  if (changed) {
    unbind(link);
  }
  note_link_dropped();
}

void DeviceBuffer::note_loss_seen(std::uint64_t number) {
  if (snapshot && number == losses) {
    loss.reset();
  }
}

void DeviceBuffer::check_contents() {
  if (!loss) {
    return;
  }
  Error error = *loss;
  if (snapshot) {
    loss.reset();
  }
  if (const std::optional<Failure> failure = std::exchange(unseen_failure, std::nullopt)) {
    the_client().note_seen(*failure);
    error = failure->error;
  }
  throw Error(error);
}

}  // namespace fgpu::client
