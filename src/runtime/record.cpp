#include "onnx_lsp/runtime/record.h"

#include "onnx_lsp/runtime/inputs/arrays.h"
#include "onnx_lsp/storage/save.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

bool are_one_version(const Snapshot& a, const Snapshot& b) {
  if (&a == &b) return true;
  if (a.index().values().size() != b.index().values().size() ||
      a.index().nodes().size() != b.index().nodes().size() || a.is_view() != b.is_view())
    return false;
  return a.is_view() ? a.model().written && a.model().written == b.model().written
                     : a.text().str() == b.text().str();
}

/// Finds the scope of another version that stands where this one does.
const Scope* same_scope(const Scope& scope, const Index& index) {
  if (scope.function != nullptr) {
    const auto found = std::ranges::find_if(index.scopes(), [&](const Scope& each) {
      return each.function != nullptr && each.path() == scope.path();
    });
    return found != index.scopes().end() ? &*found : nullptr;
  }
  if (scope.owner == nullptr) return &index.main();
  const Scope* outer = same_scope(*scope.parent(), index);
  const Value* result = outer != nullptr && scope.owner->proto->output_size() > 0
                            ? outer->find(scope.owner->proto->output(0))
                            : nullptr;
  if (result == nullptr || result->producer == nullptr) return nullptr;
  const auto& bodies = result->producer->bodies;
  const auto found = std::ranges::find_if(
      bodies, [&](const Scope* each) { return each->attribute->name() == scope.attribute->name(); });
  return found != bodies.end() ? *found : nullptr;
}

/// The weights that a text takes from a binary have checksums in the text, so only external data is noted.
void stamp_external_data(const Model& model, FileStamps& files) {
  WeightReader weights(model);
  for (const std::string& location : external_files(model)) {
    try {
      files.add(weights.external_path(location));
    } catch (const Error&) {
      // The run says what is wrong with the file.
      continue;
    }
  }
}

void note_compared_files(const fs::path& against, FileStamps& files) {
  files.add(against);
  try {
    if (!holds_arrays(against)) stamp_external_data(read_source(against).model, files);
  } catch (const Error&) {
    // The run says why it cannot compare with the file.
    return;
  }
}

}  // namespace

std::shared_ptr<const RunRecord> record_run(std::shared_ptr<const Snapshot> snapshot,
                                            const RunRequest& request,
                                            const std::function<RunResults()>& run) {
  auto record = std::make_shared<RunRecord>();
  record->snapshot = std::move(snapshot);
  record->request = request;
  // A record outlives its run, and must not hold a file open.
  record->request.sample_files.reset();
  // These are noted first, so that a change during the run counts too.
  stamp_external_data(record->snapshot->model(), record->files);
  if (!request.against.empty()) note_compared_files(request.against, record->files);
  if (!request.inputs_path.empty()) record->files.add(request.inputs_path);
  if (!request.samples_path.empty()) record->files.add(request.samples_path);
  for (const GivenValue& each : request.inputs) {
    if (each.is_file) record->files.add(each.source);
  }
  record->results = run();
  // Only the run knows which files of a folder it takes.
  for (const GivenInput& each : record->results.given) {
    if (each.is_file) record->files.add(each.source);
  }
  return record;
}

LastRun::LastRun(const RunRecord& record, const Snapshot& now)
    : record_(record),
      now_(now),
      is_edited_(!are_one_version(*record.snapshot, now)),
      has_changed_files_(record.has_changed_files) {}

std::string_view LastRun::staleness() const {
  return is_edited_ ? "the model has changed since" : "a file that the run read has changed since";
}

const Value* LastRun::counterpart(const Value& value, const Snapshot& in) const {
  if (!is_edited_) return &in.index().values()[value.id];
  const Scope* scope = same_scope(*value.scope, in.index());
  return scope != nullptr ? scope->find(value.name) : nullptr;
}

const Node* LastRun::counterpart(const Node& node, const Snapshot& in) const {
  if (!is_edited_) return &in.index().nodes()[node.id];
  const Value* result = !node.outputs.empty() && node.outputs.front() != nullptr
                            ? counterpart(*node.outputs.front(), in)
                            : nullptr;
  return result != nullptr ? result->producer : nullptr;
}

const Observed* LastRun::observed(const Value& value) const {
  const Value* then = counterpart(value, *record_.snapshot);
  return then != nullptr && results().values[then->id].times > 0 ? &results().values[then->id] : nullptr;
}

const Gap* LastRun::gap(const Value& value) const {
  const Value* then = results().gaps.empty() ? nullptr : counterpart(value, *record_.snapshot);
  return then != nullptr && results().gaps[then->id].is_compared ? &results().gaps[then->id] : nullptr;
}

std::optional<size_t> LastRun::id_in_run(const Node& node) const {
  const Node* then = counterpart(node, *record_.snapshot);
  return then != nullptr ? std::optional(then->id) : std::nullopt;
}

const Node* LastRun::node_now(int id) const {
  return id != no_id ? counterpart(record_.snapshot->index().nodes()[id], now_) : nullptr;
}

}  // namespace onnx_lsp
