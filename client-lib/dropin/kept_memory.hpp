#pragma once

#include "client-lib/dropin/process.hpp"

// The allocations that outlive an engine, because a program never makes them again: what it inherited, what
// it made during set-up, which lasts until its first wait for a kernel, and small ones that have outlived a
// task.
namespace fgpu::dropin {

using Allocations = std::map<Address, Allocation>;

// Call these with the lock.
void add_allocation(Address address, Allocation allocation);
void add_variable(Address address, const fgpu_buffer* buffer);
Allocations::iterator remove_allocation(Allocations::iterator entry);
/// In a forked child.
void inherit_allocations();
/// Once an error tells of a lost engine, before it is counted. False if none of them was newly lost.
bool revive_kept_memory();

/// Each queues whatever saves are due. `start` is that of an allocation or a variable that has been written.
void after_write(Address start, const fgpu_buffer* buffer, bool is_whole);
void before_launch();
void before_wait();

/// Call once a copy from there to the host is queued. Throws if it has lost what kernels wrote, of which this
/// thread may not know. `losses_told` is Process::losses as of its last error.
void check_not_rolled_back(Address start, const fgpu_buffer* buffer, std::uint64_t losses_told);

}  // namespace fgpu::dropin
