#pragma once

#include <span>

#include "client-lib/core/client.hpp"

// Making handles again, from their recipes, on the client's current link.
namespace fgpu::client {

/// Gives it memory on the link, with its snapshot's contents, if it has none there.
void bind_buffer(Client& client, DeviceBuffer& buffer);

/// Binds the job's modules and buffers, whatever they hold.
void bind_handles(Client& client, const Job& job);

/// Binds all that the job names. Throws if it needs contents that are lost.
void bind_job(Client& client, Job& job);

/// Loads the module, letting other threads work while it compiles. Afterwards the client has a link and the
/// module has a catalog.
void load_module(Client& client, Lock& lock, Module& module);

/// Read what is bound, without letting go of the lock.
Bytes download(Client& client, DeviceBuffer& buffer);
Bytes download(Client& client, Module& module, std::uint32_t variable);

}  // namespace fgpu::client
