#pragma once

// Compares two models by what they compute.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// One thing that was removed, added or changed between two models.
struct Difference {
  enum class Change : std::uint8_t { Removed, Added, Changed };

  Change change;
  /// The kind of thing that differs: `model`, `input`, `output`, `initializer`, `value`, `node` or
  /// `function`.
  std::string_view kind;
  /// The path of the scope that the difference is in. It is empty for the main graph.
  std::string scope;
  /// The thing that differs, as a message names it.
  std::string subject;
  std::string detail;
  /// The largest absolute difference between the elements, where two tensors of one shape were compared.
  std::optional<double> largest;
  /// Why a program that calls the old model may fail with the new one. Only `diff_interfaces` says.
  std::string harm;
};

/// How closely the tensors of two models are compared.
struct DiffSettings {
  /// Tensors of floats are equal if all of their elements are within this of each other.
  double tolerance = 0;
  bool reads_external_data = true;
};

/// Lists the differences in what two models compute, and in their interfaces and headers. Inner names, node
/// order and node metadata do not count. What is added follows what it replaces.
std::vector<Difference> diff(const Snapshot& before, const Snapshot& after,
                             const DiffSettings& settings = {});
/// Whether a tensor's elements are compared. What a text leaves out is unknown, and no difference.
bool has_data_to_compare(const TensorProto& tensor, bool reads_external_data);

/// Whether a difference is in a field of the header that has no bearing on a run.
bool is_of_metadata(const Difference& difference);
/// Whether all of two models' differences are of metadata. It reads no more weights than it must.
bool differ_at_most_in_metadata(const Snapshot& before, const Snapshot& after, const DiffSettings& settings);
/// Says in which metadata two models differ that have no other difference. The text is empty if in none.
std::string metadata_note(const Snapshot& before, const Snapshot& after, const DiffSettings& settings);
/// Gives a sentence to append to a claim that two models are alike, if some weights were not compared.
std::string unread_note(const Snapshot& before, const Snapshot& after, const DiffSettings& settings);

/// Lists the differences in the inputs and outputs alone, and says of each whether it would break a caller.
std::vector<Difference> diff_interfaces(const Snapshot& before, const Snapshot& after);

/// Sums differences up in a few lines: how many there are of each kind, and how the operators and costs
/// moved.
std::string diff_overview(const Snapshot& before, const Snapshot& after,
                          const std::vector<Difference>& differences);

/// Counts and locates the elements in which two lists of one type differ. Lists of numbers that are equally
/// long also get their largest absolute difference. Returns nothing for equal lists.
std::optional<std::pair<std::string, std::optional<double>>> compare_lists(const AttributeProto& before,
                                                                           const AttributeProto& after);

}  // namespace onnx_lsp
