#pragma once

#include <cstdint>
#include <deque>

#include "xla/translate/vhlo/lazy_table.h"
#include "xla/translate/vhlo/tree.h"

namespace kiln::vhlo {

// Owns the types that it decodes. One that Kiln lacks is an error only when a value has it.
class TypeDecoder {
 public:
  explicit TypeDecoder(const Tables& tables) : table_(tables.types, "type") {}

  const Type& At(Cursor& cursor, uint64_t position);
  const Type& Read(Cursor& cursor) { return At(cursor, cursor.Number()); }

  static Type Element(ElementType type);

 private:
  Type Decode(const Tables::Entry& entry, Cursor cursor);
  Type ReadComplex(Cursor& cursor);
  Type ReadTensor(Cursor& cursor);
  Type ReadTuple(Cursor& cursor);

  LazyTable<Type> table_;
  std::deque<Type> types_;
};

}  // namespace kiln::vhlo
