#include "onnx_lsp/editing/fixes/trials.h"
#include "onnx_lsp/model/codes/inference.h"

namespace onnx_lsp {
namespace {

/// The trials of one request analyse no more bytes of text or of messages than this, so that the editor does
/// not wait for them.
constexpr size_t most_bytes_analysed = size_t{4} << 20;

/// A stale declaration of a size stops no model from running, so it counts against no fix.
bool counts_against_fix(const Diagnostic& fault) {
  return fault.severity <= Severity::Warning && fault.code != codes::fixed_dimension;
}

}  // namespace

bool is_type_fault(const Code& code) {
  return code == codes::type_mismatch || code == codes::declared_type || code == codes::branch_mismatch;
}

Model changed_copy(const Model& model, ChangeSet changes) {
  Model copy = model.copy();
  std::move(changes).apply(copy, Index(copy));
  return copy;
}

Trials::Place Trials::place_of(const Index& index, const Diagnostic& fault) {
  const auto& [owner, role, at] = fault.part;
  Place place{.code = fault.code.name, .role = role, .index = at};
  if (const Node* node = index.node_at(fault.part)) {
    place.scope = node->scope->id;
    place.position = node->position;
    if (owner != node->proto) place.name = static_cast<const AttributeProto*>(owner)->name();
  } else if (const Scope* scope = index.scope_of(owner)) {
    place.scope = scope->id;
  } else if (const Value* declared = index.value_of({owner, Role::Name})) {
    place.scope = declared->scope->id;
    place.name = declared->name;
  }
  return place;
}

std::optional<Aftermath> Trials::run(const Diagnostic& fault, const ChangeSet& changes) {
  const Model& model = snapshot_.model();
  bytes_analysed_ +=
      (snapshot_.is_view() ? model.proto().ByteSizeLong() : snapshot_.text().size()) * (before_ ? 1 : 2);
  if (bytes_analysed_ > most_bytes_analysed) return std::nullopt;
  if (!before_) {
    const auto unchanged = snapshot_of(model.copy(), snapshot_);
    before_.emplace();
    for (const Diagnostic& each : unchanged->diagnostics()) ++(*before_)[place_of(unchanged->index(), each)];
  }
  std::map<Place, int> unmatched = *before_;
  const Place mended = place_of(snapshot_.index(), fault);
  const auto after = snapshot_of(changed_copy(model, changes), snapshot_);
  const Index& index = after->index();
  const auto added = static_cast<int>(index.nodes().size() - snapshot_.index().nodes().size());
  const auto is_own = [&](const Node* node) {
    node =
        mended.position >= 0 && node != nullptr ? ancestor_in(index.scopes()[mended.scope], node) : nullptr;
    return node != nullptr && mended.position <= node->position && node->position <= mended.position + added;
  };
  Aftermath found;
  for (const Diagnostic& each : after->diagnostics() | std::views::filter(counts_against_fix)) {
    Place place = place_of(index, each);
    // A node that the changes add had no place before.
    if (place.scope == mended.scope && mended.position >= 0 && place.position >= mended.position)
      place.position = place.position < mended.position + added ? INT_MAX : place.position - added;
    const bool is_at_node = is_own(index.node_at(each.part));
    found.fault_stays |= place == mended && unmatched[place] <= 1;
    found.is_node_faulty |= is_at_node;
    if (unmatched[place]-- > 0) continue;
    const Value* declared = index.value_of({each.part.owner, Role::Name});
    const bool is_at_result = declared != nullptr && is_own(declared->producer);
    (is_at_result ? found.at_results : is_at_node ? found.at_node : found.elsewhere).push_back(each.code);
  }
  return found;
}

}  // namespace onnx_lsp
