#include <fstream>

#include "json.h"
#include "native/runner/runtime_api.h"
#include "onnx_lsp/runtime/timing.h"

namespace onnx_lsp {
namespace {

constexpr double microsecond = 1e-6;

}  // namespace

Profile read_profile(const fs::path& file, const Index& index) {
  std::vector<double> runs;
  std::vector<KernelTimes> kernels;
  absl::flat_hash_map<std::string, size_t> places;
  bool is_warm = false;
  // Each event is dropped as soon as it is read. A run's own event follows those of its nodes.
  const auto take = [&](int depth, Json::parse_event_t step, const Json& event) {
    if (depth != 1 || step != Json::parse_event_t::object_end) return true;
    const std::string name = event.value("name", "");
    const double seconds = event.value("dur", 0.0) * microsecond;
    if (name == "model_run" && std::exchange(is_warm, true)) runs.push_back(seconds);
    if (!is_warm || !name.ends_with("_kernel_time")) return false;
    const auto [place, is_new] = places.try_emplace(name, kernels.size());
    if (is_new) {
      const Node* node = node_named_in(index, name);
      kernels.push_back(
          {node != nullptr ? static_cast<int>(node->id) : no_id,
           node == nullptr || node->bodies.empty() ? event.value("/args/op_name"_json_pointer, "?") : ""});
    }
    // A kernel in a loop has many events in one run.
    std::vector<double>& times = kernels[place->second].seconds;
    times.resize(runs.size() + 1);
    times.back() += seconds;
    return false;
  };
  std::ifstream events(file);
  if (Json::parse(events, take, false).is_discarded() || runs.empty())
    throw Error(
        "ONNX Runtime gave no whole profile; a run may have more steps than the million that it keeps");
  return median_profile(std::move(runs), std::move(kernels), index.nodes().size());
}

}  // namespace onnx_lsp
