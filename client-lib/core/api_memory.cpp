#include <algorithm>

#include "client-lib/core/addresses.hpp"
#include "client-lib/core/api.hpp"
#include "client-lib/core/recovery.hpp"
#include "client-lib/core/submission.hpp"

using namespace fgpu;
using namespace fgpu::client;

fgpu_status fgpu_shared_alloc(size_t size_bytes, void** data) {
  return call_locked([&](Client& client, Lock&) {
    *not_null(data, "data") = nullptr;
    *data = with_link(client, [&](Link& link) { return client.arena.make_array(link, size_bytes); });
  });
}

fgpu_status fgpu_shared_free(void* data) {
  if (data == nullptr) {
    return FGPU_OK;
  }
  return call_locked([&](Client& client, Lock&) {
    tidy(client);
    client.arena.free_array(client.link.get(), data);
  });
}

int fgpu_is_shared(const void* data, size_t size_bytes) {
  Client& client = the_client();
  const Lock lock(client.mutex);
  const std::shared_ptr<SharedBlock> array = client.arena.find_array(data);
  const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  return array && Range{address(array->data()), array->size_bytes()}.contains({address(data), size_bytes})
             ? 1
             : 0;
}

fgpu_status fgpu_buffer_create(size_t size_bytes, fgpu_buffer** buffer) {
  return call_locked([&](Client& client, Lock& lock) {
    *not_null(buffer, "buffer") = nullptr;
    const auto made = std::make_shared<DeviceBuffer>(size_bytes);
    const auto job = std::make_shared<Job>();
    job->buffers.push_back({made});
    job->commands.emplace_back(AllocateCommand{0});
    run_job(client, lock, job);
    *buffer = new fgpu_buffer{made};
  });
}

size_t fgpu_buffer_size(const fgpu_buffer* buffer) {
  return buffer != nullptr ? buffer->buffer->size_bytes : 0;
}

void fgpu_buffer_release(fgpu_buffer* buffer) {
  if (buffer == nullptr || buffer->buffer->scratch) {
    return;
  }
  call_locked([&](Client& client, Lock&) {
    std::shared_ptr<DeviceBuffer> held = std::move(std::unique_ptr<fgpu_buffer>(buffer)->buffer);
    const auto queued_users = std::ranges::count_if(client.unfinished, [&](const std::shared_ptr<Job>& job) {
      return std::ranges::count(job->buffers, held, &BufferUse::buffer) != 0;
    });
    // The engine keeps it for those jobs, so the free can follow them now, and need not wait for a later
    // call.
    if (held.use_count() == queued_users + 1) {
      forget_address(client, *held);
      held->unbind(client.link.get());
      held->is_released = true;
    }
    held.reset();
    tidy(client);
  });
}
