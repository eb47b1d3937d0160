#include "onnx_lsp/runtime/inputs/input_files.h"

#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/runtime/inputs/inputs.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_inputs_listed = 12;

const Value* find_input(const Snapshot& snapshot, std::string_view name) {
  const Value* found = snapshot.index().main().find(name);
  return found != nullptr && found->origin == Origin::Input ? found : nullptr;
}

/// Reads an array for the input of its name. One that has none, or NumPy's `arr_0`, goes by its position.
GivenArray read_by_name(const Snapshot& snapshot, const fs::path& file, size_t position) {
  TensorProto tensor = read_array(file);
  const std::vector<const Value*> required = required_inputs(snapshot.index());
  const bool is_unnamed = find_input(snapshot, tensor.name()) == nullptr &&
                          (tensor.name().empty() || tensor.name() == fmt::format("arr_{}", position));
  if (is_unnamed && position >= required.size())
    throw Error("the model takes {}, and more are given", count_of(required.size(), "input"));
  const Value* input = is_unnamed ? required[position] : &input_named(snapshot, tensor.name());
  return {input, std::move(tensor), file};
}

std::vector<GivenArray> read_input_folder(const Snapshot& snapshot, const fs::path& folder) {
  const std::vector<const Value*> required = required_inputs(snapshot.index());
  std::vector<GivenArray> given;
  size_t position = 0;
  for (fs::path file; !is_absent(file = folder / fmt::format("input_{}.pb", position)); ++position) {
    // The file of a sequence would read as a broken tensor, so the input's type is checked first.
    if (position < required.size()) std::ignore = fed_facts(snapshot, *required[position]);
    if (position >= required.size() || snapshot.facts(*required[position]).kind != Kind::Optional) {
      given.push_back(read_by_name(snapshot, file, position));
    } else if (auto content = read_optional_array(file)) {
      given.push_back({required[position], std::move(*content), file});
    }
  }
  ArrayFolder arrays(folder);
  for (const Value* input : snapshot.index().main().inputs) {
    const fs::path file = input != nullptr ? arrays.next_file(input->name) : "";
    if (is_file(file)) given.push_back({input, read_array(file), file});
  }
  if (given.empty() && position == 0)
    throw Error("the folder {} has no input_0.pb, and no .npy file that is named after an input",
                quote(folder.string()));
  return given;
}

}  // namespace

const Value& input_named(const Snapshot& snapshot, std::string_view name) {
  if (const Value* found = find_input(snapshot, name)) return *found;
  const std::vector<const Value*> required = required_inputs(snapshot.index());
  Suggestion suggestion(name);
  std::vector<std::string> names;
  for (const Value* each : required) {
    suggestion.consider(each->name);
    if (names.size() < most_inputs_listed)
      names.push_back(fmt::format("{} {}", quote(each->name), describe(snapshot.facts(*each))));
  }
  throw Error("the model has no input {}{} {} {}{}", quote(name),
              suggestion.name().empty() ? ";" : suggestion.question(),
              suggestion.name().empty() ? "it takes" : "It takes",
              names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")),
              required.size() > names.size() ? ", …" : "");
}

const Facts& fed_facts(const Snapshot& snapshot, const Value& input) {
  if (input.initializer != nullptr && lists_weights_as_inputs(snapshot.model().proto()))
    throw Error("{} is a weight, and before IR version 4 a run cannot be given another", quote(input.name));
  const Facts& facts = snapshot.facts(input);
  const Facts& inside = facts.kind == Kind::Optional && facts.element ? *facts.element : facts;
  if (inside.kind != Kind::Tensor || inside.dtype == 0)
    throw Error("the input {} is {}, and a run can be fed only tensors of a known dtype", quote(input.name),
                describe(facts));
  return inside;
}

std::vector<GivenArray> read_input_files(const Snapshot& snapshot, const fs::path& path, Notes& notes) {
  if (is_folder(path))
    return read_input_folder(snapshot, is_folder(path / "test_data_set_0") ? path / "test_data_set_0" : path);
  std::vector<GivenArray> given;
  if (!holds_arrays(path)) {
    given.push_back(read_by_name(snapshot, path, 0));
    return given;
  }
  ArchiveInputs inputs(snapshot);
  const Value* input = nullptr;
  const auto is_input = [&](std::string_view name) {
    input = inputs.next(name);
    return input != nullptr;
  };
  read_arrays(path, is_input, [&](TensorProto tensor) { given.push_back({input, std::move(tensor), path}); });
  inputs.finish(path, notes);
  return given;
}

ArchiveInputs::ArchiveInputs(const Snapshot& snapshot)
    : snapshot_(snapshot), required_(required_inputs(snapshot.index())) {}

const Value* ArchiveInputs::next(std::string_view name) {
  const Value* input = find_input(snapshot_, name);
  if (input == nullptr && position_ < required_.size() && name == fmt::format("arr_{}", position_))
    input = required_[position_];
  if (input != nullptr) ++position_;
  // One file may hold both the inputs and the values that are expected of them.
  if (input == nullptr && snapshot_.index().main().find(name) == nullptr) skipped_.emplace_back(name);
  return input;
}

void ArchiveInputs::finish(const fs::path& file, Notes& notes) const {
  if (skipped_.empty()) return;
  // A file of which nothing is used is a mistake, and the message for an unknown name says what is needed.
  if (position_ == 0) std::ignore = input_named(snapshot_, skipped_.front());
  notes.push_back(fmt::format("these arrays in {} name no input, and were skipped: {}",
                              quote(file.filename().string()), some_names(skipped_)));
}

}  // namespace onnx_lsp
