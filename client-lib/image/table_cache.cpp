#include <pthread.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "client-lib/image/resample_table.hpp"

namespace fgpu::image {
namespace {

/// A photo's two tables take from 70 to 200 KiB.
constexpr std::uint64_t kMostBytes = 16 << 20;
constexpr std::size_t kMostTables = 512;

class TableCache {
 public:
  std::shared_ptr<const Bytes> find(const Resampling& axis) {
    const std::lock_guard lock(mutex);
    const auto found = entries_.find(axis);
    if (found == entries_.end()) {
      return nullptr;
    }
    found->second.last_use = ++uses_;
    return found->second.table;
  }

  void add(const Resampling& axis, const std::shared_ptr<const Bytes>& table) {
    const std::lock_guard lock(mutex);
    if (table->size() > kMostBytes / 4 || !entries_.try_emplace(axis, Entry{table, ++uses_}).second) {
      return;
    }
    held_bytes_ += table->size();
    while (held_bytes_ > kMostBytes || entries_.size() > kMostTables) {
      const auto oldest =
          std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.last_use; });
      held_bytes_ -= oldest->second.table->size();
      entries_.erase(oldest);
    }
  }

  std::mutex mutex;

 private:
  struct Entry {
    std::shared_ptr<const Bytes> table;
    std::uint64_t last_use;
  };

  std::map<Resampling, Entry> entries_;
  std::uint64_t held_bytes_ = 0;
  std::uint64_t uses_ = 0;
};

/// Made as the library loads, when no fork can find it half made, and never destroyed, because other threads
/// may outlast main().
TableCache* const cache = new TableCache;

void lock_cache() { cache->mutex.lock(); }
void unlock_cache() { cache->mutex.unlock(); }

[[maybe_unused]] const int fork_handlers = ::pthread_atfork(lock_cache, unlock_cache, unlock_cache);

}  // namespace

std::shared_ptr<const Bytes> cached_table(const Resampling& axis) {
  std::shared_ptr<const Bytes> table = cache->find(axis);
  if (!table) {
    table = std::make_shared<const Bytes>(make_table(axis));
    cache->add(axis, table);
  }
  return table;
}

}  // namespace fgpu::image
