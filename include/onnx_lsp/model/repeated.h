#pragma once

// Edits the lists of messages in a model.

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Drops the items that `is_dropped` chooses, which is asked once about each, in order. The other items keep
/// their order and their addresses.
template <class Item, class IsDropped>
void drop_if(Repeated<Item>& items, IsDropped is_dropped) {
  int kept = 0;
  for (int at = 0; at < items.size(); ++at) {
    if (!is_dropped(items.Get(at))) items.SwapElements(kept++, at);
  }
  items.DeleteSubrange(kept, items.size() - kept);
}

}  // namespace onnx_lsp
