#include "tools/bench/report.hpp"

#include <algorithm>

#include "protocol/error.hpp"

namespace fgpu::bench {
namespace {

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
        "{:<14} {:<15} {}\n", text(result, "case"), text(result, "contender"), format_result(result)));
  }
  std::string table =
      "case           contender       workers    jobs/s  spread     p50 us     p99 us  broker cores\n";
  for (const Json& rows : rows_by_case) {
    for (const Json& row : rows) {
      table += row.get<std::string>();
    }
  }
  return table;
}

/// Each task of the Python contenders that ran, with its cases' inputs and what each contender does.
std::string format_methods(const Json& results) {
  Json tasks = Json::object();
  for (const Json& result : results) {
    if (!result.contains("task")) {
      continue;
    }
    Json& task = tasks[text(result, "task")];
    if (result.contains("inputs")) {
      task["inputs"][text(result, "case")] =
          fmt::format("  {:<15} {}\n", text(result, "case"), text(result, "inputs"));
    }
    if (result.contains("method")) {
      const std::string rounds = result.contains("round_seconds")
                                     ? fmt::format("; rounds of {} s", number(result, "round_seconds"))
                                     : "";
      task["methods"][text(result, "contender")] =
          fmt::format("  {:<15} {}\n{:18}({}{})\n", text(result, "contender"), text(result, "method"), "",
                      text(result, "versions"), rounds);
    }
  }
  std::string legend;
  for (const auto& [heading, task] : tasks.items()) {
    legend += fmt::format("\n{}\n", heading);
    for (const Json& lines : task) {
      for (const Json& line : lines) {
        legend += line.get<std::string>();
      }
    }
  }
  return legend;
}

std::string format_targets(const Json& results, const Json& targets, const Json& comparisons) {
  constexpr std::string_view kRow = "{:<60} {:>9}  {:<16} {}\n";
  std::string table = fmt::format(kRow, "target", "measured", "reach", "verdict");
  for (const Json& target : targets) {
    if (std::ranges::none_of(results,
                             [&](const Json& result) { return result.at("case") == target.at("case"); })) {
      continue;
    }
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

std::string format_tables(const Json& report) {
  return fmt::format("{}\n{}{}\n{}", format_hardware(report), format_results(report.at("results")),
                     format_methods(report.at("results")),
                     format_targets(report.at("results"), report.at("targets"), report.at("comparisons")));
}

}  // namespace fgpu::bench
