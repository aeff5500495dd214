#pragma once

#include "client-lib/dropin/process.hpp"

// Set-up memory is what a process inherited, or allocated before its first launch: the tables and scratch
// buffers of import time. A program never makes those again, so they must outlive an engine.
namespace fgpu::dropin {

using Allocations = std::map<Address, Allocation>;

// Call these with the lock.
void add_allocation(Address address, Allocation allocation);
Allocations::iterator remove_allocation(Allocations::iterator entry);
/// In a forked child.
void inherit_setup_memory();
/// Once an error has told of a lost engine. False if none of it was newly lost.
bool revive_setup_memory();

/// Call once all of an allocation has been uploaded.
void save_if_setup_memory(Address address);

/// Saves what may have changed and is small, so that an engine lost between tasks costs no error.
void save_small_setup_memory();

/// Throws if the allocation that starts there has lost a kernel's results, and has not been written since.
void check_not_rolled_back(Address address);

}  // namespace fgpu::dropin
