#include "runner/runtime_target.h"
#include <absl/strings/match.h>
#include "onnx_lsp/runtime/optimizer.h"
#include "runner/plain.h"
#include "runner/process.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

/// The runtime gets this many seconds to load a model of one node, which a provider may have to compile.
constexpr double time_limit = 120;
/// The answers are forgotten when there are this many, so that a server's memory does not grow with edits.
constexpr size_t most_answers = 20'000;

class RuntimeTarget final : public Target {
 public:
  explicit RuntimeTarget(RunRequest settings) : settings_(std::move(settings)) {
    std::erase_if(settings_.providers,
                  [](const std::string& name) { return absl::StartsWithIgnoreCase(name, "CPU"); });
  }

  std::string name() override {
    if (version_.empty()) {
      const Json answer = talk(Json::object());
      if (!answer.contains("version"))
        throw Error("cannot ask ONNX Runtime: {}", answer.value("refusal", ""));
      version_ = answer["version"];
    }
    return "ONNX Runtime " + version_;
  }

  [[nodiscard]] bool has_providers() const override { return !settings_.providers.empty(); }

  std::optional<std::string> refusal_of(const onnx::ModelProto& model, Placing placing) override {
    const std::string bytes = model.SerializeAsString();
    const std::pair key(Checksum::of(bytes), placing);
    if (const auto known = answers_.find(key); known != answers_.end()) return known->second;
    const Json answer = talk({{"load", bytes}, {"off_the_cpu", placing == Placing::OffTheCpu}});
    if (answers_.size() >= most_answers) answers_.clear();
    return answers_[key] = answer.contains("refusal") ? std::optional(answer["refusal"].get<std::string>())
                                                      : std::nullopt;
  }

  std::optional<std::string> refusal_by_optimizer(const Snapshot& snapshot,
                                                  const ShouldStop& should_stop) override {
    return optimizer_refusal(snapshot, plain_runner(runner_, settings_, should_stop), should_stop);
  }

 private:
  /// A crash counts as a refusal, since the whole model would crash the runtime too.
  Json talk(Json request) {
    request["target"] = to_wire(settings_);
    Json answer;
    const auto end = runner_.ask(request, time_limit, {}, [&](const Json& each) { answer = each; });
    if (end && end->has_timed_out)
      throw Error("ONNX Runtime took over {} seconds to load one node", time_limit);
    return end ? Json{{"refusal", end->cause}} : answer;
  }

  RunRequest settings_;
  RunnerProcess runner_;
  std::string version_;
  absl::flat_hash_map<std::pair<std::string, Placing>, std::optional<std::string>> answers_;
};

}  // namespace

std::unique_ptr<Target> make_runtime_target(RunRequest settings) {
  return std::make_unique<RuntimeTarget>(std::move(settings));
}

}  // namespace onnx_lsp
