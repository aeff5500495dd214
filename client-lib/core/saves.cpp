#include "client-lib/core/saves.hpp"

namespace fgpu::client {
namespace {

/// A larger save is moved out of page-locked memory at once. A smaller one is likely to be replaced unread.
constexpr std::size_t kMostHeldBytes = 1 << 20;

}  // namespace

void keep_saves(Job& job) {
  for (Save& save : job.saves) {
    DeviceBuffer& buffer = *save.buffer;
    if (const std::optional<ModuleVariable>& variable = buffer.variable) {
      Module& module = *variable->module;
      module.note_value(module.catalog->description.variables[variable->index()]->symbol,
                        {save.block->data(), buffer.size_bytes});
    } else if (!buffer.is_released) {
      buffer.saved = std::move(save.block);
      buffer.keeps_snapshot = true;
      buffer.changed = save.is_written_later || buffer.changes != save.changes;
      if (buffer.size_bytes > kMostHeldBytes) {
        buffer.settle_save();
      }
    }
  }
}

}  // namespace fgpu::client
