#pragma once

#include <string>
#include <vector>

#include "tools/bench/child.hpp"
#include "tools/bench/crew.hpp"
#include "tools/bench/options.hpp"

namespace fgpu::bench {

/// A forkgpud that serves only the benchmark.
class OwnBroker {
 public:
  /// Returns once it answers; else throws, quoting its log.
  OwnBroker(const Options& options, const std::string& folder);
  OwnBroker(const OwnBroker&) = delete;
  OwnBroker& operator=(const OwnBroker&) = delete;
  ~OwnBroker();

  /// As `forkgpu status --json`.
  [[nodiscard]] Json status();

  /// The broker's and its engines'.
  [[nodiscard]] std::vector<pid_t> pids();

  /// The last lines that it logged.
  [[nodiscard]] std::string log_tail() const;

 private:
  std::string folder_;
  Clock::duration patience_;
  Child process_;
};

/// The processor time that all threads of these processes have used.
double cpu_seconds(const std::vector<pid_t>& pids);

}  // namespace fgpu::bench
