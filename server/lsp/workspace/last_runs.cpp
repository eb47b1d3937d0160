#include "lsp/workspace/last_runs.h"

#include "lsp/workspace/documents.h"

namespace onnx_lsp {

Uri LastRuns::key_of(std::string_view uri) {
  const Uri own(uri);
  return own.is_view() ? Uri(view_uri(own.file(), false)) : own;
}

LastRuns::Record LastRuns::find(std::string_view uri) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.empty() ? entries_.end() : entries_.find(key_of(uri));
  return found != entries_.end() ? found->second.record : nullptr;
}

LastRuns::Record LastRuns::show_in(Document& document) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.empty() ? entries_.end() : entries_.find(key_of(document.uri()));
  if (found == entries_.end()) return nullptr;
  Documents& documents = found->second.shown_in;
  const std::weak_ptr<Document> own = document.weak_from_this();
  std::erase_if(documents, [&](const auto& each) {
    return each.expired() || (!each.owner_before(own) && !own.owner_before(each));
  });
  documents.push_back(own);
  return found->second.record;
}

Json LastRuns::options_of(std::string_view uri) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key_of(uri));
  return found != entries_.end() ? found->second.options : Json::object();
}

void LastRuns::set(std::string_view uri, Record record, Json options) {
  const std::scoped_lock lock(mutex_);
  if (record == nullptr) return void(entries_.erase(key_of(uri)));
  entries_[key_of(uri)] = {std::move(record), std::move(options)};
}

LastRuns::Documents LastRuns::check_files() {
  std::vector<Record> records;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [uri, entry] : entries_) records.push_back(entry.record);
  }
  // A disk may be slow, so no request waits for the lock meanwhile.
  std::erase_if(records,
                [](const Record& each) { return each->has_changed_files || !each->files.have_changed(); });
  for (const Record& each : records) each->has_changed_files = true;
  Documents documents;
  const std::scoped_lock lock(mutex_);
  for (const auto& [uri, entry] : entries_) {
    if (std::ranges::count(records, entry.record) > 0)
      documents.insert(documents.end(), entry.shown_in.begin(), entry.shown_in.end());
  }
  return documents;
}

}  // namespace onnx_lsp
