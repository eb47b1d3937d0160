#include "onnx_lsp/storage/history.h"

#include <fstream>
#include <iomanip>
#include <sstream>

#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

namespace fs = std::filesystem;

constexpr auto time_kept = std::chrono::days(30);
/// How many texts of one model are remembered for one window.
constexpr size_t most_texts_kept = 16;

fs::path records_folder(std::string_view kind) {
  std::error_code ignored;
  const fs::path state = state_folder();
  return (state.empty() ? fs::temp_directory_path(ignored) : state) / "onnx-lsp" / kind;
}

void make_private_folder(const fs::path& folder) {
  fs::create_directories(folder);
  fs::permissions(folder, fs::perms::owner_all);
}

void write_file(const fs::path& file, std::string_view bytes) {
  replace_file(file, [&](const Sink& sink) { sink(bytes); });
}

/// Removes a folder's entries that are past their time, and all but the newest `most_kept`.
void forget_old(const fs::path& folder, size_t most_kept = SIZE_MAX) {
  std::error_code error;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (const auto written = entry.last_write_time(error); !error)
      newest_first.emplace(written, entry.path());
  }
  size_t count = 0;
  for (const auto& [written, entry] : newest_first) {
    if (++count > most_kept || fs::file_time_type::clock::now() - written > time_kept)
      fs::remove_all(entry, error);
  }
}

/// A text file is known by its path from the model's folder, so that the two can move together.
std::string owner_of(const Provenance& text, const fs::path& base) {
  std::error_code ignored;
  if (text.path.empty()) return "editor " + comparable(base);
  const fs::path folder = resolved(text.path.parent_path(), ignored);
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
  std::error_code ignored;
  const fs::path model = resolved(fs::absolute(base), ignored);
  if (!text.made_from->editor.empty()) window_owner_ = "window " + text.made_from->editor;
  owner_ = text.is_in_editor()
               ? window_owner_
               : owner_of(text, resolved(fs::absolute(base).parent_path(), ignored) / base.filename());
  // A file that was copied from an editor's text needs that text's history until it has one of its own.
  for (const std::string* owner : {&owner_, &window_owner_}) {
    folder_ = entry(*owner, base_checksum_);
    if (fs::is_directory(folder_, ignored)) return;
    if (std::string name; std::ifstream(folder_) >> name && is_identifier("x" + name)) {
      folder_.replace_filename(name);
      return;
    }
  }
  folder_ = entry(owner_, base_checksum_);
  // Release 0.1 named a folder after the absolute paths of the model and the text.
  const fs::path by_paths =
      records_folder("saved") /
      Checksum::of(model.string() + '\0' + (text.path.empty() ? "editor" : text.path.string()));
  if (text.made_from->editor.empty() && fs::exists(by_paths / original(base_checksum_).filename(), ignored))
    folder_ = by_paths;
}

fs::path History::entry(const std::string& owner, const std::string& checksum) const {
  return records_folder("saved") / Checksum::of(owner + '\0' + checksum);
}

fs::path History::receipt(const std::string& owner, const std::string& version) const {
  return folder_ / (Checksum::of(owner + '\0' + version) + ".saved");
}

bool History::has_written(const std::string& version) const { return fs::exists(receipt(owner_, version)); }

bool History::has_its_window_written(const std::string& version) const {
  return fs::exists(receipt(window_owner_, version));
}

std::optional<WeightPlaces> History::places(const std::string& checksum) const {
  std::ifstream file(folder_ / (checksum + ".places"));
  if (!file) return std::nullopt;
  WeightPlaces places;
  std::uint64_t offset = 0;
  for (std::string weight, name; file >> weight >> offset >> std::quoted(name);)
    places[weight].insert({name, offset});
  return places;
}

void History::record(const Model& replaced, const Model& saved, WeightPlaces places) const {
  const std::string& checksum = saved.made_from->checksum;
  make_private_folder(folder_);
  WeightReader weights(replaced);
  for_each_tensor(replaced, [&](const onnx::TensorProto& tensor, const std::string&) {
    const auto reference = find_reference(tensor);
    if (!reference || reference->storage != Storage::Embedded || places.contains(reference->checksum)) return;
    if (!fs::exists(dropped(reference->checksum)))
      replace_file(dropped(reference->checksum), [&](const Sink& sink) { weights.stream(tensor, sink); });
  });
  if (!fs::exists(original(replaced.made_from->checksum)))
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
    if (!fs::exists(each)) write_file(each, folder_.filename().string());
    fs::last_write_time(each, fs::file_time_type::clock::now());
  }
  forget_old(records_folder("saved"));
}

void remember_text(const BaseLine& base, TextAs version, std::string_view text) {
  const fs::path file = text_file(base, version);
  try {
    make_private_folder(file.parent_path());
    write_file(file, text);
    if (version == TextAs::Read) fs::remove(text_file(base, TextAs::Saved));
    // The text as it was read is needed for as long as the saved one is.
    fs::last_write_time(text_file(base, TextAs::Read), fs::file_time_type::clock::now());
  } catch (const std::runtime_error&) {
    // Only a merge needs the text, and a merge says so if it is missing.
    return;
  }
  forget_old(file.parent_path(), most_texts_kept);
  forget_old(records_folder("texts"));
}

std::optional<std::string> remembered_text(const BaseLine& base, TextAs version) {
  const fs::path file = text_file(base, version);
  if (std::error_code ignored; !fs::exists(file, ignored)) return std::nullopt;
  Bytes bytes = Bytes::of_file(file);
  return std::string(bytes.read(0, bytes.size()));
}

}  // namespace onnx_lsp
