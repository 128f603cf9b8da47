#pragma once

#include <cstdint>
#include <deque>
#include <string_view>

#include "xla/translate/vhlo/lazy_table.h"
#include "xla/translate/vhlo/tree.h"
#include "xla/translate/vhlo/types.h"

namespace kiln::vhlo {

// Owns the attributes that it decodes.
class AttributeDecoder {
 public:
  AttributeDecoder(const Tables& tables, TypeDecoder* types)
      : tables_(tables), types_(*types), table_(tables.attributes, "attribute") {}

  const Attribute& Read(Cursor& cursor) { return At(cursor, cursor.Number()); }
  // The dictionary of an operation's properties. `names` is as PropertiesOf gives them.
  const Attribute& ReadProperties(Cursor cursor, std::string_view names);

 private:
  const Attribute& At(Cursor& cursor, uint64_t position);
  const Attribute& ReadOptional(Cursor& cursor);
  const Attribute& Keep(Attribute attribute);

  Attribute Decode(const Tables::Entry& entry, Cursor cursor);
  Attribute DecodeVhlo(Cursor& cursor);
  Attribute DecodeBuiltin(Cursor& cursor);
  Attribute DecodeShardy(Cursor& cursor);

  Attribute Integer(int64_t value) const;
  Attribute ReadNumber(Cursor& cursor);
  Attribute ReadTensor(Cursor& cursor);
  Attribute ReadArray(Cursor& cursor);
  Attribute ReadIntegers(Cursor& cursor);
  Attribute ReadDictionary(Cursor& cursor);
  Attribute ReadAlias(Cursor& cursor);
  const Attribute& ReadField(Cursor& cursor, char kind);

  const Tables& tables_;
  TypeDecoder& types_;
  const Type integer_ = TypeDecoder::Element(ElementType::kS64);
  const Type boolean_ = TypeDecoder::Element(ElementType::kPred);
  LazyTable<Attribute> table_;
  std::deque<Attribute> attributes_;
};

}  // namespace kiln::vhlo
