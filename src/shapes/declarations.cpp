#include "onnx_lsp/shapes/declarations.h"

#include <algorithm>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

bool types_conflict(const Facts& a, const Facts& b) {
  if (a.kind == Kind::Unknown || b.kind == Kind::Unknown) return false;
  // A sparse initializer is used as a dense tensor, and declared as either.
  const auto dense = [](Kind kind) { return kind == Kind::Sparse ? Kind::Tensor : kind; };
  return dense(a.kind) != dense(b.kind) || (a.dtype != 0 && b.dtype != 0 && a.dtype != b.dtype) ||
         (a.element && b.element && types_conflict(*a.element, *b.element));
}

}  // namespace

std::optional<Diagnostic> check_declaration(const Value& value, const onnx::ValueInfoProto& declaration,
                                            const Facts& declared, const Facts& inferred,
                                            const Symbols& symbols, std::string& cause) {
  const auto contradiction = [&](const Code& code) {
    Diagnostic found{code,
                     fmt::format("{} is declared as {}, but is {}", quote(value.name), describe(declared),
                                 describe(inferred)),
                     {&declaration, Role::Type}};
    if (value.origin == Origin::Result)
      found.related.push_back({value.definition(), "it is produced here, by " + value.producer->label()});
    return found;
  };
  if (types_conflict(declared, inferred)) return contradiction(codes::declared_type);
  // Models declare a sequence by its first item or by none, so only a tensor's shape is held against it.
  if (!declared.shape || !inferred.shape) return std::nullopt;
  if (shapes_conflict(declared, inferred)) return contradiction(codes::declared_shape);
  std::optional<Diagnostic> doubt;
  for (size_t axis = 0; axis < declared.shape->size(); ++axis) {
    const Dim& claimed = (*declared.shape)[axis];
    const Dim& real = (*inferred.shape)[axis];
    if (claimed == real) continue;
    if (claimed.integer() && symbols.is_of_inputs(real, true)) {
      doubt = contradiction(codes::fixed_dimension);
      doubt->message = fmt::format("{} is declared with the fixed size {} on axis {}, where it really has {}",
                                   quote(value.name), claimed.text(), axis, printable(real.text()));
      cause = claimed.text() + "=" + real.text();
    } else if (!doubt && symbols.is_of_inputs(claimed) && differ(claimed, real)) {
      doubt = contradiction(codes::declared_shape);
      doubt->severity = Severity::Warning;
    }
  }
  return doubt;
}

}  // namespace onnx_lsp
