// Types and attributes refer to each other by their positions, in any order.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "xla/base/limits.h"
#include "xla/translate/vhlo/tables.h"

namespace kiln::vhlo {

// Decodes each entry once, when it is first asked for. Nesting is bounded, which also ends every cycle.
template <typename Node>
class LazyTable {
 public:
  LazyTable(const std::vector<Tables::Entry>& entries, std::string_view what)
      : entries_(entries), what_(what), nodes_(entries.size()) {}

  // `decode` takes the entry and a cursor over it, and returns a `const Node&` that outlives the table.
  const Node& Get(Cursor& cursor, uint64_t position, auto decode) {
    if (depth_ > kMaxValueDepth) FailTooDeep(cursor);
    const Tables::Entry* const entry = cursor.Find(entries_, position, what_);
    if (entry == nullptr) return failed_;
    if (nodes_[position] == nullptr) {
      ++depth_;
      nodes_[position] = &decode(*entry, cursor.Over(entry->bytes));
      --depth_;
      // Its parts may have been decoded earlier, without any recursion.
      if (nodes_[position]->depth > kMaxValueDepth) FailTooDeep(cursor);
    }
    return *nodes_[position];
  }

 private:
  void FailTooDeep(Cursor& cursor) const { cursor.Fail(what_, "s nest more than ", kMaxValueDepth, " deep"); }

  const std::vector<Tables::Entry>& entries_;
  const std::string_view what_;
  std::vector<const Node*> nodes_;
  const Node failed_;
  int depth_ = 0;
};

}  // namespace kiln::vhlo
