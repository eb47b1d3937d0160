#include <algorithm>

#include "cli/terminal.h"
#include "onnx_lsp/analysis/cost.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/report/value_report.h"
#include "onnx_lsp/runtime/inputs/arrays.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The Python for each formula that has been written, by the formula's text.
using Formulas = std::map<std::string, std::string>;

Json dim_json(const Dim& dim, Formulas& formulas) {
  if (!dim.is_formula()) return or_null(dim.integer());
  const auto [entry, is_new] = formulas.try_emplace(dim.text());
  if (is_new) entry->second = dim.substitute(python_symbol).text();
  return entry->first;
}

Json dims_json(const Dims& dims, Formulas& formulas) {
  Json list = Json::array();
  for (const Dim& dim : dims) list.push_back(dim_json(dim, formulas));
  return list;
}

Json contents_json(const Facts& facts, Formulas& formulas) {
  if (facts.contents && (facts.contents->empty() || contents_text(facts)))
    return dims_json(*facts.contents, formulas);
  if (!facts.reals || !contents_text(facts)) return nullptr;
  Json list = Json::array();
  for (const Real& real : *facts.reals) {
    const bool is_formula = real.is_known() && !real.number();
    list.push_back(is_formula ? Json(real.text()) : or_null(real.number()));
    if (is_formula) formulas[real.text()] = real.substitute(python_symbol).text();
  }
  return list;
}

Json type_json(const Facts& facts, Formulas& formulas) {
  const bool is_tensor = facts.kind == Kind::Tensor || facts.kind == Kind::Sparse;
  Json json{{"dtype", is_tensor && facts.dtype != 0 ? Json(dtype_name(facts.dtype)) : Json()},
            {"shape", facts.shape ? dims_json(*facts.shape, formulas) : Json()},
            {"type", describe(facts)}};
  if (facts.element) json["element"] = type_json(*facts.element, formulas);
  if (facts.kind == Kind::Sequence) json["length"] = dim_json(facts.length, formulas);
  return json;
}

Json uses_json(const Value& value) {
  Json uses = Json::array();
  for (const Use& use : value.uses) {
    Json& added = uses.emplace_back(
        Json{{"node", ancestor_in(*value.scope, use.node)->position}, {"input", use.input}});
    if (use.node->scope != value.scope)
      added["inside"] = {{"scope", use.node->scope->path()}, {"node", use.node->position}};
  }
  for (const auto& [scope, position] : value.returns) {
    if (scope == value.scope) continue;
    uses.push_back({{"node", ancestor_in(*value.scope, scope->owner)->position},
                    {"input", nullptr},
                    {"inside", {{"scope", scope->path()}, {"output", position}}}});
  }
  return uses;
}

bool counts_as_initializer(const Value& value, const InspectOptions& options) {
  return options.constant_as_initializer && value.producer != nullptr && value.producer->schema != nullptr &&
         value.producer->proto->op_type() == "Constant";
}

/// Reads the statistics of a value's stored numbers, if it has any and they are asked for.
std::optional<Statistics> statistics_of(const Snapshot& snapshot, const Value& value,
                                        const InspectOptions& options) {
  const TensorProto* tensor = options.statistics ? stored_tensor(value) : nullptr;
  if (tensor == nullptr || bit_width(tensor->data_type()) == 0) return std::nullopt;
  try {
    return measure(snapshot.model(), *tensor);
  } catch (const Error& error) {
    print_message(options.file, Severity::Warning,
                  fmt::format("{} has no statistics: {}", quote(value.name), error.what()));
    return std::nullopt;
  }
}

Json inspected_value_json(const Snapshot& snapshot, const Value& value, const InspectOptions& options,
                          Formulas& formulas) {
  const Facts& facts = snapshot.facts(value);
  const Lifetime life = lifetime(value);
  const bool is_initializer = counts_as_initializer(value, options);
  Json json = type_json(facts, formulas);
  json["name"] = value.name;
  json["scope"] = value.scope->path();
  json["kind"] = is_initializer ? "initializer" : kind_name(value);
  json["value"] = contents_json(facts, formulas);
  json["producer"] = value.producer != nullptr && !is_initializer ? node_json(*value.producer) : Json();
  if (!json["producer"].is_null()) json["producer"]["output"] = value.position;
  json["uses"] = uses_json(value);
  json["created"] = is_initializer ? -1 : life.created;
  json["first_used"] = or_null(life.first_used);
  json["last_used"] = or_null(life.last_used);
  json["is_shape"] = snapshot.is_shape(value);
  json["device"] = or_null(device_of(snapshot, value));
  json["bytes"] = dim_json(size_in_bytes(facts), formulas);
  if (const auto found = statistics_of(snapshot, value, options)) {
    json["statistics"] = {{"count", found->count}, {"min", found->least}, {"max", found->greatest},
                          {"mean", found->mean},   {"nan", found->nans},  {"zero", found->zeros}};
  }
  for (const Node* cause : causes_of_unknown(facts)) {
    json["unknown"]
        .emplace_back(node_json(*cause))
        .update({{"scope", cause->scope->path()}, {"reason", why_unknown(snapshot, *cause)}});
  }
  return json;
}

std::string value_text(const Snapshot& snapshot, const Value& value, const InspectOptions& options) {
  const Facts& facts = snapshot.facts(value);
  const auto contents = contents_text(facts);
  const std::string scope = value.scope->path();
  std::string text =
      fitted(fmt::format("{}{}: {}{}  ({}{})", scope.empty() ? "" : printable(scope) + ": ",
                         printable(value.name), describe(facts), contents ? " = " + *contents : "",
                         counts_as_initializer(value, options) ? "initializer" : kind_name(value),
                         value.producer != nullptr ? fmt::format(" of {}, {}", value.producer->label(),
                                                                 printable(value.producer->proto->op_type()))
                                                   : "")) +
      "\n";
  if (const auto found = statistics_of(snapshot, value, options)) {
    for (const std::string& line : statistics_lines(*found, facts.dtype, !contents))
      text += "  " + line + "\n";
  }
  if (options.values.empty()) return text;
  if (const Module* module = module_of_weight(snapshot, value))
    text += fmt::format("  in the module {}\n", printable(module->path()));
  for (const Node* cause : causes_of_unknown(facts))
    text += fmt::format("  unknown since {}: {}\n", cause->label(), why_unknown(snapshot, *cause));
  for (const Use& use : value.uses)
    text += fmt::format("  input {} of {}, {}\n", use.input, use.node->label(),
                        printable(use.node->proto->op_type()));
  return text;
}

void save_weights(const Snapshot& snapshot, const std::vector<const Value*>& values,
                  const InspectOptions& options) {
  refuse_arrays_over(snapshot.model(), options.save_folder);
  ArrayFolder folder(options.save_folder);
  for (const Value* value : values) {
    const TensorProto* stored = stored_tensor(*value);
    if (stored == nullptr && !options.values.empty())
      throw Error("{} is no weight; `run --save` writes what a run gives", quote(value->name));
    if (stored != nullptr && !folder.write(value->name, read_stored(snapshot.model(), *stored)))
      print_message(options.file, Severity::Warning,
                    fmt::format("{} was not saved, since NumPy has no dtype for it", quote(value->name)));
  }
}

}  // namespace

Exit run_inspect(const InspectOptions& options) {
  const Snapshot& snapshot = *open_snapshot(options);
  const auto values = values_named(snapshot, options.values);
  if (!options.save_folder.empty()) save_weights(snapshot, values, options);
  std::string text = options.json ? "{\"values\": [" : "";
  Formulas formulas;
  for (const Value* const& value : values) {
    if (options.json) text += &value == values.data() ? "\n" : ",\n";
    text += options.json ? json_text(inspected_value_json(snapshot, *value, options, formulas))
                         : value_text(snapshot, *value, options);
  }
  write_output(options.json ? text + "\n], \"formulas\": " + json_text(formulas) + "}\n" : text);
  return print_diagnostics(options.file, snapshot, Severity::Error);
}

}  // namespace onnx_lsp
