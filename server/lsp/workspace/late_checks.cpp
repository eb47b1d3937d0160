#include "lsp/workspace/late_checks.h"
#include "onnx_lsp/deploy/placement.h"
#include "onnx_lsp/deploy/project_rules.h"
#include "onnx_lsp/deploy/weight_checks.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "runner/runtime_target.h"

namespace onnx_lsp {

LateChecks::Found LateChecks::find(const Snapshot& snapshot) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const Entry& each) { return each.snapshot.expired(); });
  const auto entry = std::ranges::find(entries_, &snapshot, &Entry::address);
  return entry != entries_.end() ? entry->found : nullptr;
}

void LateChecks::forget() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
}

void LateChecks::start(const Analysed& analysed, std::shared_ptr<const Client> client,
                       std::function<void()> when_found) {
  const bool has_target = !client->target_names.empty() || !analysed.project->targets.is_empty();
  // A text changes with each key, and its weights would be read as often.
  const bool reads_weights = analysed.project->checks_weights && analysed.snapshot->is_view();
  if ((!has_target && !reads_weights && analysed.project->rules.empty()) || analysed.snapshot->source().rules)
    return;
  workers_.post(strand_, [=, this, client = std::move(client), when_found = std::move(when_found)] {
    if (analysed.is_stale() || find(*analysed.snapshot)) return;
    Diagnostics found;
    try {
      if (has_target) found = check_targets(analysed, *client);
      std::ranges::move(check_rules(*analysed.snapshot, analysed.project->rules, analysed.is_stale),
                        std::back_inserter(found));
      if (reads_weights)
        std::ranges::move(check_weights(analysed.snapshot->index(), analysed.is_stale),
                          std::back_inserter(found));
    } catch (const Cancelled&) {
      return;
    }
    const bool has_news = !found.empty();
    {
      const std::scoped_lock lock(mutex_);
      if (analysed.is_stale()) return;
      entries_.push_back({analysed.snapshot.get(), analysed.snapshot,
                          std::make_shared<const Diagnostics>(std::move(found))});
    }
    if (has_news) when_found();
  });
}

Diagnostics LateChecks::check_targets(const Analysed& analysed, const Client& client) {
  const RunRequest& settings = client.run_settings;
  if (!target_ || settings.library != settings_.library || settings.providers != settings_.providers)
    target_ = make_runtime_target(settings_ = settings);
  try {
    const Targets targets = Targets(client.target_names).with(analysed.project->targets);
    Diagnostics found = check_tables(*analysed.snapshot, targets.tables, false);
    if (targets.has_runtime)
      std::ranges::move(check_target(*analysed.snapshot, *target_, analysed.is_stale),
                        std::back_inserter(found));
    return found;
  } catch (const Error& error) {
    return {{.code = codes::project_settings,
             .message = fmt::format("the model is not checked against its target: {}", error.what()),
             .range = analysed.snapshot->text().line(0)}};
  }
}

}  // namespace onnx_lsp
