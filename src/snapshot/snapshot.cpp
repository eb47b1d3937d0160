#include "onnx_lsp/snapshot/snapshot.h"

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/compact/compact.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/model/codes/reading.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/rules/builtin.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

Snapshot::Snapshot(Source source, const AnalysisOptions& options,
                   std::optional<std::vector<Embedded>> literals)
    : bindings_(options.bindings),
      registry_(options.registry),
      literals_(std::move(literals)),
      indexed_(std::make_unique<Indexed>(std::move(source), *registry_)) {
  analyse([&] { return indexed_->inferrer.infer(index(), options); });
}

void Snapshot::analyse(absl::FunctionRef<Inference()> infer) {
  diagnostics_ = indexed_->checks.run(source().errors.empty(), [&]() -> const Diagnostics& {
    inference_ = infer();
    return inference_.faults;
  });
  diagnostics_.insert(diagnostics_.begin(), source().errors.begin(), source().errors.end());
  if (source().is_misnamed)
    diagnostics_.push_back({.code = codes::not_binary,
                            .message =
                                "the file has the name of a binary and holds text, which no runtime reads; "
                                "rename it to end in .onnxtxt, and export or convert that",

                            .range = source().text ? source().text->line(0) : TextRange()});
  for (Diagnostic& each : diagnostics_) {
    if (is_view() && each.part.role == Role::Type) each.message += " (the view shows the inferred type)";
  }
}

std::shared_ptr<const Snapshot> Snapshot::of_failure(std::shared_ptr<const Text> text, std::string reason) {
  Source source;
  source.model.is_fragment = true;
  source.errors.push_back({.code = codes::unreadable, .message = std::move(reason), .range = text->line(0)});
  source.text = std::move(text);
  return std::make_shared<Snapshot>(std::move(source));
}

std::shared_ptr<const Snapshot> Snapshot::of_rules(std::shared_ptr<const Text> text) {
  Source source;
  source.format = Format::Text;
  source.model.is_fragment = true;
  source.rules = std::make_shared<const RuleSet>(text->str(), &built_in_rules(BuiltIn::Layers));
  for (const auto& [range, message] : source.rules->faults)
    source.errors.push_back({.code = codes::invalid_rule, .message = message, .range = range});
  source.text = std::move(text);
  return std::make_shared<Snapshot>(std::move(source));
}

View Snapshot::print(bool is_compact) const {
  return is_compact ? print_compact(index(), inference_, blocks(), diagnostics_,
                                    {.is_for_editor = true, .longest = source().longest_view})
                    : print_view(index(), inference_, {.longest = source().longest_view});
}

const Text& Snapshot::text() const {
  std::call_once(has_text_, [&] {
    if (source().text) return;
    View view = print(source().is_compact);
    indexed_->source.marks = std::move(view.marks);
    indexed_->source.text = std::make_shared<Text>(std::move(view.text));
  });
  return *source().text;
}

const SourceMap& Snapshot::map() const {
  std::call_once(has_map_, [&] {
    std::ignore = text();
    if (!map_) map_ = std::make_shared<SourceMap>(std::move(indexed_->source.marks));
  });
  return *map_;
}

const Modules& Snapshot::modules() const {
  std::call_once(has_modules_, [&] { modules_.emplace(index()); });
  return *modules_;
}

const Modules& Snapshot::blocks() const {
  std::call_once(has_blocks_,
                 [&] { blocks_.emplace(index(), &inference_, find_layers(index(), inference_)); });
  return *blocks_;
}

const ValidSizes& Snapshot::valid_sizes() const {
  std::call_once(has_valid_sizes_, [&] {
    valid_sizes_.emplace(index(), AnalysisOptions{.bindings = bindings_, .registry = registry_});
  });
  return *valid_sizes_;
}

Position Snapshot::place_in_other_view(const Part& part) const {
  std::call_once(has_other_view_, [&] {
    View view = print(!is_compact());
    other_text_.emplace(std::move(view.text));
    other_map_.emplace(std::move(view.marks));
  });
  return other_text_->position(locate(*other_map_, part).begin);
}

bool Snapshot::is_shape(const Value& value) const {
  std::call_once(has_shape_values_, [&] { shape_values_ = find_shape_values(index()); });
  return shape_values_[value.id];
}

bool Snapshot::has_error(const Node& node) const {
  std::call_once(has_faulty_nodes_, [&] {
    for (const Diagnostic& each : diagnostics_) {
      if (each.severity == Severity::Error) faulty_nodes_.insert(index().node_at(each.part));
    }
  });
  return faulty_nodes_.contains(&node);
}

TextRange Snapshot::locate(const SourceMap& map, const Part& part) const {
  // A view has no `value_info`, so what is said of one is shown on its value.
  const Value* value = map.find(part) ? nullptr : index().value_of({part.owner, Role::Name});
  const TextRange found = map.locate(value != nullptr ? value->definition() : part);
  // The compact view leaves out attributes, so what is said of one is shown on its node.
  const Node* node = found == TextRange() ? index().node_at(part) : nullptr;
  return node != nullptr ? map.locate({node->proto, Role::Operator}) : found;
}

TextRange Snapshot::locate(const Part& part) const { return locate(map(), part); }

TextRange Snapshot::locate(const Diagnostic& diagnostic) const {
  return diagnostic.range ? *diagnostic.range : locate(diagnostic.part);
}

const Node* Snapshot::node_at(TextOffset cursor) const {
  for (const Mark* extent : map().extents_at(cursor)) {
    if (const Node* node = index().node_of(extent->part.owner)) return node;
  }
  return nullptr;
}

const Value* Snapshot::value_at(TextOffset cursor) const {
  const Mark* token = map().token_at(cursor);
  return token != nullptr ? index().value_of(token->part) : nullptr;
}

std::optional<std::string> errors_note(const Snapshot& snapshot) {
  const auto& all = snapshot.diagnostics();
  const auto first = std::ranges::find(all, Severity::Error, &Diagnostic::severity);
  if (first == all.end()) return std::nullopt;
  return fmt::format("the model has {}; on line {}: {}",
                     count_of(std::ranges::count(all, Severity::Error, &Diagnostic::severity), "error"),
                     snapshot.text().line_of(snapshot.locate(*first).begin) + 1, first->message);
}

}  // namespace onnx_lsp
