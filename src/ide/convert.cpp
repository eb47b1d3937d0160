#include "onnx_lsp/ide/convert.h"

#include <google/protobuf/json/json.h>
#include <google/protobuf/text_format.h>
#include <onnx/defs/schema.h>

#include <set>

#include "onnx_lsp/ide/snapshot.h"
#include "onnx_lsp/model/binary.h"
#include "onnx_lsp/model/spelling.h"
#include "onnx_lsp/model/weights.h"
#include "onnx_lsp/print/text.h"

namespace onnx_lsp {
namespace fs = std::filesystem;
namespace {

using Notes = std::vector<std::string>;

/// A model needs versions, so a fragment gets the oldest opsets that have the operators it seems to use.
void add_versions(Model& model, Notes& notes) {
  if (model.is_open || !model.proto().has_graph())
    throw Error("the text has no graph, and a model needs one");
  std::map<std::string, std::int64_t> versions{{"", 1}};
  const Index index(model);
  for (const Node& node : index.nodes()) {
    std::int64_t& version = versions[std::string(canonical_domain(node.proto->domain()))];
    version = std::max<std::int64_t>(version, node.schema != nullptr ? node.schema->SinceVersion() : 1);
  }
  for (const auto& [domain, version] : versions) {
    auto* opset = model.proto().add_opset_import();
    opset->set_domain(domain);
    opset->set_version(version);
  }
  model.proto().set_ir_version(std::max(least_ir_version(versions[""]), 8));
  notes.push_back(fmt::format("the text names no opset, so opset {} was assumed", versions[""]));
}

/// External data is found beside the model, so it is copied beside one that is written elsewhere.
void carry_external_data(const Model& model, const Conversion& conversion, Notes& notes) {
  const fs::path folder = conversion.output.parent_path();
  std::error_code ignored;
  if (conversion.output.empty() ||
      fs::equivalent(fs::absolute(folder / "."), fs::absolute(model.folder / "."), ignored))
    return;
  std::set<std::string> locations;
  for_each_tensor(model, [&](const onnx::TensorProto& tensor, const std::string&) {
    const auto reference = find_reference(tensor);
    if (reference && reference->storage == Storage::External) locations.insert(reference->location);
  });
  for (const std::string& location : locations) {
    if (conversion.to == Format::Binary) {
      copy_external_data(model, location, folder);
    } else {
      notes.push_back(
          fmt::format("the external data file {} is not beside the output; copy it there, or give --base "
                      "when you convert back",
                      quote(location)));
    }
  }
}

std::string message_text(const onnx::ModelProto& proto, Format format) {
  std::string text;
  if (format == Format::Textproto) {
    if (!google::protobuf::TextFormat::PrintToString(proto, &text))
      throw Error("the model cannot be written as textproto");
    return text;
  }
  const auto status = google::protobuf::json::MessageToJsonString(
      proto, &text, {.add_whitespace = true, .preserve_proto_field_names = true});
  if (!status.ok()) throw Error("the model cannot be written as JSON: {}", printable(status.message()));
  return text;
}

}  // namespace

Notes convert(Source source, const Conversion& conversion, const Sink& sink) {
  Notes notes;
  Model& model = source.model;
  if (conversion.to == Format::Display) {
    source.text = nullptr;
    sink(Snapshot(std::move(source)).text().str());
    return notes;
  }
  const bool is_text = conversion.to == Format::Text;
  if (!is_text || conversion.inline_weights) require_data(model);
  if (!is_text && model.is_fragment) add_versions(model, notes);
  if (conversion.inline_weights) inline_weights(model, Storage::External);
  if (conversion.to != Format::Binary && (conversion.inline_weights || !is_text))
    inline_weights(model, Storage::Embedded);
  carry_external_data(model, conversion, notes);
  if (is_text) {
    seal_references(model, conversion.output.parent_path());
    sink(print_text(model));
  } else if (conversion.to == Format::Binary) {
    write_binary(model, sink);
  } else {
    sink(message_text(model.proto(), conversion.to));
  }
  return notes;
}

}  // namespace onnx_lsp
