// Says what sets two models apart that compute the same.

#include <absl/strings/str_join.h>

#include "onnx_lsp/analysis/correspondence.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/report/diff.h"

namespace onnx_lsp {
namespace {

using Properties = Repeated<onnx::StringStringEntryProto>;

bool are_same_properties(const Properties& a, const Properties& b) {
  const auto sorted = [](const Properties& entries) {
    std::multiset<std::pair<std::string_view, std::string_view>> found;
    for (const auto& each : entries) found.emplace(each.key(), each.value());
    return found;
  };
  return sorted(a) == sorted(b);
}

/// Lists the kinds of metadata in which two models differ, each once.
class MetadataChanges {
 public:
  MetadataChanges(const Snapshot& before, const Snapshot& after)
      : alignment_(before.index(), after.index()), has_notes_(before.is_view() && after.is_view()) {
    const onnx::ModelProto& old = before.model().proto();
    const onnx::ModelProto& now = after.model().proto();
    note(old.producer_name() != now.producer_name() || old.producer_version() != now.producer_version(),
         "the producer");
    note(old.domain() != now.domain(), "the domain");
    note(old.model_version() != now.model_version(), "the model's version");
    note(!are_same_properties(old.metadata_props(), now.metadata_props()), "the model's properties");
    note(before.source().format != Format::Display && after.source().format != Format::Display &&
             old.doc_string() != now.doc_string(),
         "doc strings");
    note(old.graph().name() != now.graph().name(), "the graph's name");
    for (const Scope& scope : before.index().scopes()) {
      if (const Scope* partner = alignment_.of(scope)) compare(scope, *partner);
    }
  }

  std::vector<std::string_view> kinds;

 private:
  void note(bool differs, std::string_view kind) {
    if (differs && std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
  }

  template <class Message>
  void notes(const Message* old, const Message* now, std::string_view kind) {
    if (!has_notes_ || old == nullptr || now == nullptr) return;
    note(old->doc_string() != now->doc_string(), "doc strings");
    note(!are_same_properties(old->metadata_props(), now->metadata_props()), kind);
  }

  void compare(const Scope& old, const Scope& scope) {
    notes(old.graph, scope.graph, "the properties of graphs");
    notes(old.function, scope.function, "the properties of functions");
    for (const Node* node : old.nodes) {
      const Node* partner = alignment_.of(*node);
      if (partner == nullptr) continue;
      note(node->proto->name() != partner->proto->name(), "the names of nodes");
      notes(node->proto, partner->proto, "the properties of nodes");
    }
    for (const Value* value : old.values) {
      const Value* partner = alignment_.of(*value);
      if (partner == nullptr) continue;
      note(value->name != partner->name, "the names of inner values");
      notes(value->initializer, partner->initializer, "the properties of values");
      if (!value->declarations.empty() && !partner->declarations.empty())
        notes(value->declarations.front(), partner->declarations.front(), "the properties of values");
    }
  }

  const Correspondence alignment_;
  /// Whether both formats hold the doc strings and properties inside a graph, which a text does not.
  const bool has_notes_;
};

bool lacks_data(const Model& model, bool reads_external_data) {
  bool lacks = false;
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    lacks |= !has_data_to_compare(tensor, reads_external_data);
  });
  return lacks;
}

}  // namespace

bool is_of_metadata(const Difference& difference) {
  return difference.kind == "model" && difference.subject != "ir_version" &&
         !difference.subject.starts_with("opset ");
}

std::string metadata_note(const Snapshot& before, const Snapshot& after, const DiffSettings& settings) {
  const std::vector<std::string_view> kinds = MetadataChanges(before, after).kinds;
  if (kinds.empty()) return "";
  std::string text = fmt::format("The models differ only in metadata: {}.", absl::StrJoin(kinds, ", "));
  if (settings.tolerance > 0) text += fmt::format(" Floats were compared to within {}.", settings.tolerance);
  return text + unread_note(before, after, settings);
}

std::string unread_note(const Snapshot& before, const Snapshot& after, const DiffSettings& settings) {
  return lacks_data(before.model(), settings.reads_external_data) ||
                 lacks_data(after.model(), settings.reads_external_data)
             ? " Weights whose data is not at hand were not compared."
             : "";
}

}  // namespace onnx_lsp
