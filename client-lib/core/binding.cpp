#include "client-lib/core/binding.hpp"

#include <algorithm>

#include "client-lib/core/job_builder.hpp"
#include "client-lib/core/job_queue.hpp"
#include "client-lib/core/published.hpp"
#include "client-lib/core/recovery.hpp"
#include "client-lib/core/staging.hpp"

namespace fgpu::client {
namespace {

using Access = JobBuilder::Access;

/// Whole buffers go through this much staging at a time.
constexpr std::size_t kChunkBytes = 8 << 20;

/// Moves bytes between ordinary memory and the place that `locate(builder, range)` gives for each chunk.
template <typename Locate>
void transfer(Client& client, ByteView host, Access host_access, Locate locate) {
  for (std::size_t start = 0; start < host.size(); start += kChunkBytes) {
    const Range chunk{start, std::min(kChunkBytes, host.size() - start)};
    const auto job = std::make_shared<Job>();
    JobBuilder builder(*job);
    const wire::Place here = builder.use_host(&host[start], chunk.size, host_access);
    const wire::Place there = locate(builder, chunk);
    builder.add(host_access == Access::reads ? CopyCommand{there, here} : CopyCommand{here, there});
    place_host_memory(client.arena, *client.link, *job);
    copy_in(*job);
    run_locked(client, job);
    copy_out(*job);
  }
}

void transfer(Client& client, ByteView host, Access host_access, DeviceBuffer& buffer) {
  transfer(client, host, host_access, [&](JobBuilder& builder, Range chunk) {
    return builder.use_buffer(buffer.shared_from_this(), chunk, Access::both);
  });
}

void transfer(Client& client, ByteView host, Access host_access, Module& module, std::uint32_t variable) {
  transfer(client, host, host_access, [&](JobBuilder& builder, Range chunk) {
    return wire::Place(chunk.start, chunk.size, builder.use_module(module.shared_from_this()), variable,
                       wire::Space::variable);
  });
}

void bind_segment(Link& link, const SharedBlock& block) {
  if (!block.segment().bind(link)) {
    fail(Status::lost, "the application closed forkgpu's descriptors while a job was under way");
  }
}

void check_unspoiled(Client& client, const HostUse& use) {
  if (const Failure* found = client.find_spoiled(use)) {
    const Failure failure = *found;
    client.note_seen(failure);
    throw Error(failure.error);
  }
}

void bind_blas(Link& link, const Job& job) {
  if (job.needs_blas && !link.has_blas) {
    link.lifeline().ask(wire::LoadBlasT(), kRequestTimeout);
    link.has_blas = true;
  }
}

bool allocates(const Job& job) {
  return !job.commands.empty() && std::holds_alternative<AllocateCommand>(job.commands.front());
}

void bind_module(Client& client, Module& module) {
  Link& link = *client.link;
  if (module.loss) {
    throw Error(*module.loss);
  }
  if (!link.has(module.binding)) {
    module.adopt(link, module.request_load(link));
  }
  if (module.restored) {
    return;
  }
  for (const auto& [symbol, value] : module.values) {
    transfer(client, value, Access::reads, module, module.catalog->find_variable(symbol));
  }
  module.restored = true;
}

}  // namespace

void bind_buffer(Client& client, DeviceBuffer& buffer) {
  Link& link = *client.link;
  if (link.has(buffer.binding)) {
    return;
  }
  if (buffer.published) {
    attach_published(link, buffer);
    return;
  }
  buffer.binding = link.new_buffer();
  try {
    const auto job = std::make_shared<Job>();
    job->buffers.push_back({buffer.shared_from_this()});
    job->commands.emplace_back(AllocateCommand{0});
    run_locked(client, job);
    if (buffer.snapshot) {
      transfer(client, *buffer.snapshot, Access::reads, buffer);
    }
  } catch (const std::exception&) {
    link.free_buffers.push_back(std::exchange(buffer.binding, {}).id);
    throw;
  }
}

void bind_handles(Client& client, const Job& job) {
  bind_blas(*client.link, job);
  for (const ModuleUse& use : job.modules) {
    bind_module(client, *use.module);
  }
  for (const BufferUse& use : job.buffers) {
    if (!allocates(job)) {
      bind_buffer(client, *use.buffer);
    }
  }
}

void bind_job(Client& client, Job& job) {
  Link& link = *client.link;
  bind_blas(link, job);
  for (const HostUse& use : job.hosts) {
    check_unspoiled(client, use);
    bind_segment(link, *use.block);
  }
  for (const Save& save : job.saves) {
    bind_segment(link, *save.block);
  }
  for (const ModuleUse& use : job.modules) {
    bind_module(client, *use.module);
    if (use.module->catalog != use.catalog) {
      fail(Status::lost,
           "the broker now has another device or compiler than the job was built for; build it again");
    }
  }
  if (allocates(job)) {
    job.buffers.front().buffer->binding = link.new_buffer();
  }
  for (const BufferUse& use : job.buffers) {
    if (use.needs_contents) {
      use.buffer->check_contents();
    }
    bind_buffer(client, *use.buffer);
  }
}

void load_module(Client& client, Lock& lock, Module& module) {
  // Another thread may drop the link while this one waits for the compiler.
  while (!client.link || !client.link->has(module.binding)) {
    with_link(client, [&](Link& link) {
      wire::ModuleReadyT ready;
      {
        const Unlocked unlocked(lock);
        ready = module.request_load(link);
      }
      if (client.link.get() == &link) {
        module.adopt(link, std::move(ready));
      }
    });
  }
}

Bytes download(Client& client, DeviceBuffer& buffer) {
  Bytes bytes(buffer.size_bytes);
  transfer(client, bytes, Access::overwrites, buffer);
  return bytes;
}

Bytes download(Client& client, Module& module, std::uint32_t variable) {
  Bytes bytes(module.catalog->description.variables[variable]->size_bytes);
  transfer(client, bytes, Access::overwrites, module, variable);
  return bytes;
}

}  // namespace fgpu::client
