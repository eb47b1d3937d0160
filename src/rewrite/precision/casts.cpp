#include "onnx_lsp/rewrite/precision/casts.h"

#include "onnx_lsp/model/cast_node.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/precision/precision.h"
#include "onnx_lsp/runtime/inputs/arrays.h"

namespace onnx_lsp {
namespace {

/// Has a Cast to 16 bits read what was cast to float32 for it, or has a filler make that dtype itself.
bool skip_float32(Draft& draft, const Node& cast) {
  const Value& input = *cast.inputs.front();
  const int half = draft.facts(result_of(cast)).dtype;
  if (!is_half(half) || !is_float32(draft, &input)) return false;
  if (is_op(input.producer, "Cast")) {
    const Value& source = *input.producer->inputs.front();
    const int dtype = draft.facts(&source).dtype;
    if (dtype != half && dtype != TensorProto::BOOL && !is_integer(dtype)) return false;
    draft.change(cast).set_input(0, draft.name_of(source));
    return true;
  }
  const auto number = draft.uniform(&input);
  if (!is_op(input.producer, "ConstantOfShape") || !number ||
      !takes_tensors_of(input.producer->schema->outputs().front(), half))
    return false;
  TensorProto filler;
  filler.set_data_type(half);
  filler.add_dims(1);
  append_number(filler, *number);
  set_attribute(draft.become(cast, "ConstantOfShape", {input.producer->proto->input(0)}),
                onnx::MakeAttribute("value", filler));
  return true;
}

bool edit(Draft& draft, const Node& node) {
  const std::int64_t dtype = draft.facts(result_of(node)).dtype;
  if (!is_op(&node, "Cast CastLike") || (dtype != TensorProto::FLOAT && !is_half(static_cast<int>(dtype))))
    return false;
  if (dtype == draft.facts(input_of(node, 0)).dtype) return draft.bypass(node, *node.inputs.front());
  if (is_op(&node, "Cast")) return skip_float32(draft, node);
  set_attribute(draft.become(node, "Cast", {node.proto->input(0)}), onnx::MakeAttribute("to", dtype));
  return true;
}

}  // namespace

int drop_idle_casts(Draft& draft) {
  int count = 0;
  do {
    for (const Node& node : draft.index().nodes()) {
      if (node.scope->root().function == nullptr && draft.try_rule(node, [&] { return edit(draft, node); }))
        ++count;
    }
  } while (draft.commit());
  return count;
}

void cast_input(Draft& draft, const Node& node, size_t position, int dtype) {
  const std::string cast = draft.insert(node, "Cast", {std::string(node.inputs[position]->name)},
                                        {onnx::MakeAttribute("to", std::int64_t{dtype})});
  draft.change(node).set_input(static_cast<int>(position), cast);
}

void cast_result(Draft& draft, const Value& result, int dtype) {
  const std::string uncast = draft.names().take(fmt::format("{}_uncast", result.name));
  draft.change(*result.producer).set_output(result.position, uncast);
  draft.append(*result.producer, cast_node(uncast, std::string(result.name), dtype));
}

std::string_view float_name(int dtype) {
  return dtype == TensorProto::FLOAT ? "float32" : dtype == TensorProto::FLOAT16 ? "float16" : "bfloat16";
}

}  // namespace onnx_lsp
