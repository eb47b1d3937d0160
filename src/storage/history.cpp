#include "onnx_lsp/storage/history.h"

#include <iomanip>
#include <sstream>

#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr auto time_kept = std::chrono::days(30);
/// How many texts of one model are remembered for one window.
constexpr size_t most_texts_kept = 16;

fs::path records_folder(std::string_view kind) { return folder_for_records() / "onnx-lsp" / kind; }

void write_file(const fs::path& file, std::string_view bytes) {
  replace_file(file, [&](const Sink& sink) { sink(bytes); });
}

/// Removes a folder's entries that are past their time, and all but the newest `most_kept`.
void forget_old(const fs::path& folder, size_t most_kept = SIZE_MAX) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  for (const fs::path& entry : entries_of(folder)) {
    // Another process may have removed the entry, and may make it again.
    if (const auto written = stamp_of(entry).written; written != fs::file_time_type::min())
      newest_first.emplace(written, entry);
  }
  size_t count = 0;
  for (const auto& [written, entry] : newest_first) {
    if (++count > most_kept || fs::file_time_type::clock::now() - written > time_kept) remove_tree(entry);
  }
}

/// A text file is known by its path from the model's folder, so that the two can move together.
std::string owner_of(const Provenance& text, const fs::path& base) {
  if (text.path.empty()) return "editor " + comparable(base);
  const fs::path folder = resolved_or_empty(text.path.parent_path());
  return "file " + fs::path(comparable(folder / text.path.filename()))
                       .lexically_proximate(comparable(base.parent_path()))
                       .generic_string();
}

fs::path text_file(const BaseLine& base, TextAs version) {
  return records_folder("texts") / Checksum::of(base.editor + '\0' + base.location) /
         (Checksum::of(base.version) + (version == TextAs::Saved ? ".saved" : ""));
}

}  // namespace

History::History(const Provenance& text, const fs::path& base) : base_checksum_(text.made_from->checksum) {
  const fs::path model = resolved_or_empty(fs::absolute(base));
  if (!text.made_from->editor.empty()) window_owner_ = "window " + text.made_from->editor;
  owner_ = text.is_in_editor()
               ? window_owner_
               : owner_of(text, resolved_or_empty(fs::absolute(base).parent_path()) / base.filename());
  // A file that was copied from an editor's text needs that text's history until it has one of its own.
  for (const std::string* owner : {&owner_, &window_owner_}) {
    folder_ = entry(*owner, base_checksum_);
    if (is_folder(folder_)) return;
    if (const auto name = start_of_file(folder_); name && !name->empty() && is_identifier("x" + *name)) {
      folder_.replace_filename(*name);
      return;
    }
  }
  folder_ = entry(owner_, base_checksum_);
  // Release 0.1 named a folder after the absolute paths of the model and the text.
  const fs::path by_paths =
      records_folder("saved") /
      Checksum::of(model.string() + '\0' + (text.path.empty() ? "editor" : text.path.string()));
  if (text.made_from->editor.empty() && is_present(by_paths / original(base_checksum_).filename()))
    folder_ = by_paths;
}

fs::path History::entry(const std::string& owner, const std::string& checksum) const {
  return records_folder("saved") / Checksum::of(owner + '\0' + checksum);
}

fs::path History::receipt(const std::string& owner, const std::string& version) const {
  return folder_ / (Checksum::of(owner + '\0' + version) + ".saved");
}

bool History::has_written(const std::string& version) const { return !is_absent(receipt(owner_, version)); }

bool History::has_its_window_written(const std::string& version) const {
  return !is_absent(receipt(window_owner_, version));
}

std::optional<WeightPlaces> History::places(const std::string& checksum) const {
  const auto lines = start_of_file(folder_ / (checksum + ".places"));
  if (!lines) return std::nullopt;
  std::istringstream file(*lines);
  WeightPlaces places;
  std::uint64_t offset = 0;
  for (std::string weight, name; file >> weight >> offset >> std::quoted(name);)
    places[weight].insert({name, offset});
  return places;
}

void History::record(const Model& replaced, const Model& saved, WeightPlaces places) const {
  const std::string& checksum = saved.made_from->checksum;
  make_folder(folder_, true);
  WeightReader weights(replaced);
  for_each_reference(replaced, Storage::Embedded, [&](const TensorProto& tensor, const Reference& reference) {
    if (!places.contains(reference.checksum) && is_absent(dropped(reference.checksum)))
      replace_file(dropped(reference.checksum), [&](const Sink& sink) { weights.stream(tensor, sink); });
  });
  if (is_absent(original(replaced.made_from->checksum)))
    write_file(original(replaced.made_from->checksum), replaced.proto().SerializeAsString());

  // Binaries that differ only in their weights have one checksum, so their places add up.
  for (auto& [weight, known] : this->places(checksum).value_or(WeightPlaces())) places[weight].merge(known);
  std::ostringstream lines;
  for (const auto& [weight, known] : places) {
    for (const WeightPlace& place : known)
      lines << weight << ' ' << place.offset << ' ' << std::quoted(place.file.string()) << '\n';
  }
  write_file(folder_ / (checksum + ".places"), lines.view());
  write_file(receipt(owner_, version_of(saved)), "");

  // A text that the same owner makes from the new binary shares this history, so an undo can pass a reload.
  for (const fs::path& each : {entry(owner_, base_checksum_), entry(owner_, checksum)}) {
    if (is_absent(each)) write_file(each, folder_.filename().string());
    touch(each);
  }
  forget_old(records_folder("saved"));
}

void remember_text(const BaseLine& base, TextAs version, std::string_view text) {
  const fs::path file = text_file(base, version);
  try {
    make_folder(file.parent_path(), true);
    write_file(file, text);
    if (version == TextAs::Read) remove_file(text_file(base, TextAs::Saved));
    // The text as it was read is needed for as long as the saved one is.
    touch(text_file(base, TextAs::Read));
  } catch (const std::runtime_error&) {
    // Only a merge needs the text, and a merge says so if it is missing.
    return;
  }
  forget_old(file.parent_path(), most_texts_kept);
  forget_old(records_folder("texts"));
}

std::optional<std::string> remembered_text(const BaseLine& base, TextAs version) {
  if (!is_present(text_file(base, version))) return std::nullopt;
  Bytes bytes = Bytes::of_file(text_file(base, version));
  return std::string(bytes.read(0, bytes.size()));
}

}  // namespace onnx_lsp
