#include "lsp/features/interface_actions.h"

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rewrite/interface_edits.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

void offer_input_forms(const Value& input, const Facts& facts, std::vector<CommandOffer>& offers) {
  const std::string name(input.name);
  const std::string_view layout = likely_layout(facts);
  const auto offer = [&](const char* field, const std::string& form) {
    offers.push_back(
        {fmt::format("Take {} as {}", quote(name), form), rewrite_command, {{field, {name + "=" + form}}}});
  };
  if (!layout.empty()) offer("layouts", layout == "NCHW" ? "NHWC" : "NCHW");
  if (facts.dtype == TensorProto::FLOAT && !layout.empty()) offer("dtypes", dtype_name(TensorProto::UINT8));
  if (facts.dtype == TensorProto::INT64) offer("dtypes", dtype_name(TensorProto::INT32));
  if (is_float(facts.dtype) && facts.dtype != TensorProto::FLOAT)
    offer("dtypes", dtype_name(TensorProto::FLOAT));
  offers.push_back({fmt::format("Change the dtype or the layout of {}…", quote(name)),
                    "onnx.convertInput",
                    {{"name", name}}});
}

void offer_output_edits(const Value& value, std::vector<CommandOffer>& offers) {
  const std::string name(value.name);
  std::vector<std::string> others = output_names(*value.scope->graph);
  std::erase(others, name);
  if (!value.is_output && value.producer != nullptr)
    offers.push_back(
        {fmt::format("Make {} an output too", quote(name)), rewrite_command, {{"expose", {name}}}});
  if (!value.is_output || others.empty()) return;
  offers.push_back({fmt::format("Drop the output {}", quote(name)), rewrite_command, {{"outputs", others}}});
  others.insert(others.begin(), name);
  if (value.scope->output_name(0) != name)
    offers.push_back(
        {fmt::format("Make {} the first output", quote(name)), rewrite_command, {{"outputs", others}}});
}

}  // namespace

std::vector<CommandOffer> interface_offers(const Request& request) {
  const Snapshot& snapshot = request.snapshot;
  const TextOffset cursor = request.selection().begin;
  std::vector<CommandOffer> offers;
  if (snapshot.model().is_fragment || snapshot.has_syntax_errors()) return offers;
  // A document opens with the cursor at its start, where a light bulb would always show.
  if (const auto header = snapshot.map().find({&snapshot.model().proto(), Role::Header});
      header && header->touches(cursor) && cursor > 0) {
    offers.push_back({"Set an entry of the metadata…", "onnx.setMetadata", Json::object()});
    offers.push_back({"Strip the metadata and the doc strings", rewrite_command, {{"stripMetadata", true}}});
  }
  const Mark* token = snapshot.map().token_at(cursor);
  const Value* value = snapshot.value_at(cursor);
  const bool is_use = token != nullptr && token->part.role == Role::Input &&
                      snapshot.index().node_of(token->part.owner) != nullptr;
  if (value != nullptr && !is_use && value->scope == &snapshot.index().main()) {
    const bool is_input = value->origin == Origin::Input && value->initializer == nullptr;
    if (is_input && !value->is_output && snapshot.facts(*value).kind == Kind::Tensor)
      offer_input_forms(*value, snapshot.facts(*value), offers);
    offer_output_edits(*value, offers);
    if (is_input || value->is_output)
      offers.push_back({fmt::format("Rename {} or one of its dimensions…", quote(value->name)),
                        "onnx.renameInterface",
                        {{"name", value->name}}});
  }
  std::erase_if(offers, [&](const CommandOffer& each) {
    return !request.client.has_commands &&
           (each.command != std::string_view(rewrite_command) ||
            (each.arguments.contains("stripMetadata") && snapshot.model().made_from));
  });
  return offers;
}

}  // namespace onnx_lsp
