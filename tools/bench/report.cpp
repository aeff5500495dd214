#include "tools/bench/report.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "protocol/error.hpp"

namespace fgpu::bench {
namespace {

/// NaN if it was not measured.
double figure(const Json& report, const char* case_name, const char* contender, const char* key) {
  for (const Json& result : report.at("results")) {
    if (result.at("case") == case_name && result.at("contender") == contender && result.contains(key)) {
      return result.at(key);
    }
  }
  return std::numeric_limits<double>::quiet_NaN();
}

/// How many times as fast as the peer forkgpu is.
double speed_over(const Json& report, const char* case_name, const char* peer, const char* ours = "forkgpu") {
  return figure(report, case_name, ours, "jobs_per_second") /
         figure(report, case_name, peer, "jobs_per_second");
}

double memory_over_context_and_pool(const Json& report) {
  const auto bytes = [&](const char* key) { return figure(report, "memory", "forkgpu", key); };
  return bytes("used_bytes") / (bytes("context_bytes") + bytes("pool_bytes"));
}

/// forkgpu's speed at work on the device, as a percentage of the peer's.
double share_of(const Json& report, const char* case_name, const char* peer) {
  return 100 * figure(report, case_name, "forkgpu", "per_second") /
         figure(report, case_name, peer, "per_second");
}

double share_of_copy(const Json& report, const char* reduction) {
  return 100 * figure(report, "reduce", reduction, "bytes_per_second") /
         figure(report, "reduce", "cuda-copy", "bytes_per_second");
}

/// The worst over the three kinds of fault.
double worst_fault(const Json& report, double (*of)(const Json& report, const char* kind)) {
  const std::array values{of(report, "bad-kernel"), of(report, "bad-argument"), of(report, "overdue")};
  const auto* unmeasured = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
  return unmeasured != values.end() ? *unmeasured : std::ranges::max(values);
}

double gap_ms(const Json& report, const char* kind) {
  return figure(report, "faults", kind, "longest_gap_ms");
}
double wait_ms(const Json& report, const char* kind) {
  return figure(report, "faults", kind, "longest_wait_ms");
}
double unnamed(const Json& report, const char* kind) {
  return figure(report, "faults", kind, "faults") - figure(report, "faults", kind, "named");
}

constexpr int kTargetWorkers = 16;

struct Target {
  const char* case_name;
  const char* what;
  double (*value)(const Json& report);
  bool at_least;
  double bound;
  const char* unit;
  bool many_workers = false;
};

constexpr std::array kTargets{
    Target{"small-n", "80 KiB, 16 workers: rate over a context per worker",
           [](const Json& report) { return speed_over(report, "small-n", "contexts"); }, true, 12, "x", true},
    Target{"small-1", "80 KiB, 1 worker: time over direct CUDA",
           [](const Json& report) { return 1 / speed_over(report, "small-1", "threads"); }, false, 1.6, "x"},
    Target{"large-n", "1080p RGB, 16 workers: rate over 16 threads",
           [](const Json& report) { return 100 * speed_over(report, "large-n", "threads"); }, true, 90, "%",
           true},
    Target{"large-1", "1080p RGB, 1 worker: time over direct CUDA",
           [](const Json& report) { return 1 / speed_over(report, "large-1", "threads"); }, false, 1.15, "x"},
    Target{"first", "A new worker's first 80 KiB result, median",
           [](const Json& report) { return figure(report, "first", "forkgpu", "median_ms"); }, false, 10,
           " ms"},
    // The twentieth is for the streams and modules that any context in use has, and a bare one has not.
    Target{"memory", "Device memory, 64 workers, no standby: over context and pool",
           memory_over_context_and_pool, false, 1.05, "x"},
    Target{"idle", "An idle broker and engine, of a core",
           [](const Json& report) { return 100 * figure(report, "idle", "forkgpu", "broker_cores"); }, false,
           1, "%"},
    Target{"python-small", "Python, 320x256, 16 workers: rate over CuPy the user's way",
           [](const Json& report) { return speed_over(report, "python-small", "cupy-user"); }, true, 4, "x",
           true},
    Target{"python-large", "Python, 1080p, 16 workers: rate over CuPy the user's way",
           [](const Json& report) { return speed_over(report, "python-large", "cupy-user"); }, true, 4, "x",
           true},
    Target{"pycuda-small", "PyCUDA, 320x256, 16 workers: rate over a context each",
           [](const Json& report) { return speed_over(report, "pycuda-small", "pycuda", "forkgpu-run"); },
           true, 3, "x", true},
    Target{"pycuda-large", "PyCUDA, 1080p, 16 workers: rate over a context each",
           [](const Json& report) { return speed_over(report, "pycuda-large", "pycuda", "forkgpu-run"); },
           true, 1, "x", true},
    Target{"pycuda-small-1", "PyCUDA, 320x256, 1 worker: rate over its own context",
           [](const Json& report) { return speed_over(report, "pycuda-small-1", "pycuda", "forkgpu-run"); },
           true, 0.8, "x"},
    Target{"pycuda-large-1", "PyCUDA, 1080p, 1 worker: rate over its own context",
           [](const Json& report) { return speed_over(report, "pycuda-large-1", "pycuda", "forkgpu-run"); },
           true, 0.8, "x"},
    Target{"flood", "80 KiB beside a flood of 1080p: p99",
           [](const Json& report) { return figure(report, "flood", "forkgpu", "p99_us") / 1000; }, false, 2,
           " ms"},
    Target{"release", "From SIGKILL until a worker's memory is free, worst",
           [](const Json& report) { return figure(report, "release", "forkgpu", "worst_ms"); }, false, 100,
           " ms", true},
    Target{"faults", "Longest gap in service after a fault or a passed deadline",
           [](const Json& report) { return worst_fault(report, gap_ms); }, false, 250, " ms", true},
    Target{"faults", "Longest wait of an innocent job",
           [](const Json& report) { return worst_fault(report, wait_ms) / 1000; }, false, 1.5, " s", true},
    Target{"faults", "Guilty jobs that were not named",
           [](const Json& report) { return worst_fault(report, unnamed); }, false, 0, ""},
    Target{"loop", "A solver that allocates on every step: time over direct CUDA",
           [](const Json& report) { return 100 / share_of(report, "loop", "cuda"); }, false, 1.1, "x"},
    Target{"gemm-16", "gemm, float16: rate over direct cuBLAS",
           [](const Json& report) { return share_of(report, "gemm-16", "cublas"); }, true, 95, "%"},
    Target{"gemm-32", "gemm, float32: rate over direct cuBLAS",
           [](const Json& report) { return share_of(report, "gemm-32", "cublas"); }, true, 95, "%"},
    Target{"gemm-64", "gemm, float64: rate over direct cuBLAS",
           [](const Json& report) { return share_of(report, "gemm-64", "cublas"); }, true, 95, "%"},
    Target{"reduce", "sum of float32: bandwidth over a device copy's",
           [](const Json& report) { return share_of_copy(report, "sum"); }, true, 80, "%"},
    Target{"reduce", "max of float32: bandwidth over a device copy's",
           [](const Json& report) { return share_of_copy(report, "max"); }, true, 80, "%"},
};

/// A ratio of rates that has no target.
struct Comparison {
  const char* case_name;
  const char* what;
  const char* ours;
  const char* peer;
};

constexpr std::array kComparisons{
    Comparison{"python-small", "Python, 320x256: rate over CuPy at its best", "forkgpu", "cupy-best"},
    Comparison{"python-large", "Python, 1080p: rate over CuPy at its best", "forkgpu", "cupy-best"},
    Comparison{"python-small", "Python, 320x256: shared_empty over CuPy kept pinned", "forkgpu-shared",
               "cupy-pinned"},
    Comparison{"python-large", "Python, 1080p: shared_empty over CuPy kept pinned", "forkgpu-shared",
               "cupy-pinned"},
};

std::string text(const Json& object, const char* key) { return printable(object.at(key).get<std::string>()); }
double number(const Json& object, const char* key) { return object.at(key); }

std::string format_hardware(const Json& report) {
  const Json& host = report.at("host");
  std::string lines = fmt::format("forkgpu {} on {}, {} cores, {}\n", text(report, "version"),
                                  text(host, "processor"), number(host, "cores"), text(host, "system"));
  if (const Json& engine = report.at("engine"); !engine.is_null()) {
    lines += fmt::format("Device: {} ({})\n", text(engine, "device"), text(engine, "name"));
  }
  if (const Json& gpu = report.at("gpu"); !gpu.is_null()) {
    lines += fmt::format("Peers: {}, CUDA runtime {}, driver for CUDA {}\n", text(gpu, "name"),
                         text(gpu, "cuda_runtime"), text(gpu, "cuda_driver"));
  }
  const Json& options = report.at("options");
  return lines + fmt::format("Rates are the median of {} x {} s. Small is 80 KiB and large is 1080p RGB.\n",
                             number(options, "repeat"), number(options, "seconds"));
}

std::string format_result(const Json& result) {
  if (result.at("state") != "ok") {
    return fmt::format("{}: {}", text(result, "state"), text(result, "reason"));
  }
  if (result.contains("summary")) {
    return text(result, "summary");
  }
  std::string row = fmt::format("{:>7} {:>9.0f} {:>6.1f}% {:>10.1f} {:>10.1f}", number(result, "workers"),
                                number(result, "jobs_per_second"), 100 * number(result, "spread"),
                                number(result, "p50_us"), number(result, "p99_us"));
  if (result.contains("broker_cores")) {
    row += fmt::format(" {:>13.2f}", number(result, "broker_cores"));
  }
  return row;
}

/// A case's contenders go together, although they ran apart.
std::string format_results(const Json& results) {
  Json rows_by_case = Json::object();
  for (const Json& result : results) {
    rows_by_case[text(result, "case")].push_back(fmt::format(
        "{:<12} {:<14} {}\n", text(result, "case"), text(result, "contender"), format_result(result)));
  }
  std::string table =
      "case         contender      workers    jobs/s  spread     p50 us     p99 us  broker cores\n";
  for (const Json& rows : rows_by_case) {
    for (const Json& row : rows) {
      table += row.get<std::string>();
    }
  }
  return table;
}

/// What each Python contender does, if any ran.
std::string format_methods(const Json& results) {
  Json lines = Json::object();
  for (const Json& result : results) {
    if (result.contains("method")) {
      lines[text(result, "contender")] =
          fmt::format("  {:<14} {}\n{:17}({}; rounds of {} s)\n", text(result, "contender"),
                      text(result, "method"), "", text(result, "versions"), number(result, "round_seconds"));
    }
  }
  if (lines.empty()) {
    return {};
  }
  std::string legend =
      "\npython-* shifts the colour of uint8 RGB in place, at 320x256 and 1080p. CuPy has a context per "
      "worker.\n";
  for (const Json& line : lines) {
    legend += line.get<std::string>();
  }
  return legend;
}

std::string format_targets(const Json& targets, const Json& comparisons) {
  constexpr std::string_view kRow = "{:<60} {:>9}  {:<16} {}\n";
  std::string table = fmt::format(kRow, "target", "measured", "reach", "verdict");
  for (const Json& target : targets) {
    const std::string unit = text(target, "unit");
    const std::string value =
        target.at("value").is_null() ? "-" : fmt::format("{:.2f}{}", number(target, "value"), unit);
    const std::string reach = fmt::format("{} {}{}", text(target, "relation"), number(target, "bound"), unit);
    table += fmt::format(kRow, text(target, "what"), value, reach, text(target, "verdict"));
  }
  for (const Json& comparison : comparisons) {
    table += fmt::format(kRow, text(comparison, "what"), fmt::format("{:.2f}x", number(comparison, "value")),
                         "-", "no target");
  }
  return table;
}

}  // namespace

Json judge_targets(const Json& report) {
  Json rows = Json::array();
  for (const Target& target : kTargets) {
    const double value = target.value(report);
    const char* verdict =
        (target.at_least ? value >= target.bound : value <= target.bound) ? "met" : "missed";
    if (std::isnan(value)) {
      verdict = "not measured";
    } else if (target.many_workers && report.at("options").at("workers") != kTargetWorkers) {
      verdict = "not judged";
    }
    rows.push_back({{"case", target.case_name},
                    {"what", target.what},
                    {"value", std::isnan(value) ? Json() : Json(value)},
                    {"relation", target.at_least ? "at least" : "at most"},
                    {"bound", target.bound},
                    {"unit", target.unit},
                    {"verdict", verdict}});
  }
  return rows;
}

Json compare_rates(const Json& report) {
  Json rows = Json::array();
  for (const auto& [case_name, what, ours, peer] : kComparisons) {
    if (const double value = speed_over(report, case_name, peer, ours); !std::isnan(value)) {
      rows.push_back({{"case", case_name}, {"what", what}, {"value", value}});
    }
  }
  return rows;
}

std::string format_tables(const Json& report) {
  return fmt::format("{}\n{}{}\n{}", format_hardware(report), format_results(report.at("results")),
                     format_methods(report.at("results")),
                     format_targets(report.at("targets"), report.at("comparisons")));
}

}  // namespace fgpu::bench
