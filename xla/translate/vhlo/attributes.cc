// The encodings are those of VhloBytecode.cpp in StableHLO, of bytecode.td in Shardy, and of
// BuiltinDialectBytecode.td in MLIR.
#include "xla/translate/vhlo/attributes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace kiln::vhlo {
namespace {

using Kind = Attribute::Kind;

constexpr size_t kLongestName = 1024;  // Or sorting a dictionary could be slow.

Attribute Ignored() { return {.kind = Kind::kIgnored}; }

Attribute String(std::string_view text) {
  return {.kind = Kind::kString, .weight = std::ssize(text) + 1, .bytes = text};
}

void Append(Attribute& whole, const Attribute& element) {
  whole.elements.push_back(&element);
  whole.weight = std::min(whole.weight + element.weight, kMaxWeight);
  whole.depth = std::max(whole.depth, element.depth + 1);
}

void Append(Attribute& dictionary, std::string_view name, const Attribute& element) {
  constexpr int64_t kEntryWeight = 128;
  dictionary.names.push_back(name);
  dictionary.weight += kEntryWeight + std::ssize(name);
  Append(dictionary, element);
}

}  // namespace

const Attribute& AttributeDecoder::At(Cursor& cursor, uint64_t position) {
  return table_.Get(cursor, position, [&](const Tables::Entry& entry, Cursor contents) -> const Attribute& {
    return Keep(Decode(entry, contents));
  });
}

const Attribute& AttributeDecoder::ReadOptional(Cursor& cursor) {
  const auto [position, is_present] = cursor.FlaggedNumber();
  return is_present ? At(cursor, position) : Keep({});
}

const Attribute& AttributeDecoder::Keep(Attribute attribute) {
  return attributes_.emplace_back(std::move(attribute));
}

const Attribute& AttributeDecoder::ReadProperties(Cursor cursor, std::string_view names) {
  Attribute dictionary{.kind = Kind::kDictionary};
  for (std::string_view name : absl::StrSplit(names, ' ', absl::SkipEmpty())) {
    const bool is_optional = absl::ConsumeSuffix(&name, "?");
    Append(dictionary, name, is_optional ? ReadOptional(cursor) : Read(cursor));
  }
  return Keep(std::move(dictionary));
}

Attribute AttributeDecoder::Decode(const Tables::Entry& entry, Cursor cursor) {
  if (entry.dialect != "vhlo" && entry.dialect != "sdy") {
    return entry.dialect == "builtin" && !entry.is_text ? DecodeBuiltin(cursor) : Ignored();
  }
  if (entry.is_text) cursor.Fail("an attribute of the dialect ", entry.dialect, " is in text");
  return entry.dialect == "vhlo" ? DecodeVhlo(cursor) : DecodeShardy(cursor);
}

Attribute AttributeDecoder::DecodeVhlo(Cursor& cursor) {
  // clang-format off
  enum Code : uint8_t {
    kArray = 1, kBoolean, kComparisonDirection, kComparisonType, kApiVersion, kDictionary, kFftType, kFloat,
    kInteger, kAlias, kPrecision, kRngAlgorithm, kRngDistribution, kString, kTensor, kTranspose, kType,
    kBounds, kAccuracyMode, kAccuracy, kSubAxis, kAxis, kMeshGroups, kMeshAxis, kMesh,
  };
  switch (const uint64_t code = cursor.Number()) {
    case kArray:                return ReadArray(cursor);
    case kBoolean:              return {.kind = Kind::kNumber, .type = &boolean_, .bits = cursor.Number() % 2};
    case kDictionary:           return ReadDictionary(cursor);
    case kFloat: case kInteger: return ReadNumber(cursor);
    case kAlias:                return ReadAlias(cursor);
    case kString:               return String(tables_.String(cursor));
    case kTensor:               return ReadTensor(cursor);
    case kType:                 return {.kind = Kind::kType, .type = &types_.Read(cursor)};
    case kComparisonDirection: case kComparisonType: case kApiVersion: case kFftType: case kPrecision:
    case kRngAlgorithm: case kRngDistribution: case kTranspose: case kAccuracyMode:
      return Integer(static_cast<int64_t>(cursor.Number()));
    case kBounds: case kAccuracy: case kSubAxis: case kAxis: case kMeshGroups: case kMeshAxis: case kMesh:
      return Ignored();
    default:
      cursor.Fail("unknown VHLO attribute ", code);
      return {};
  }
  // clang-format on
}

Attribute AttributeDecoder::DecodeBuiltin(Cursor& cursor) {
  enum Code : uint8_t { kArray, kDictionary, kString, kTypedString, kSymbol, kInteger = 8, kFloat };
  switch (cursor.Number()) {
    case kArray: return ReadArray(cursor);
    case kDictionary: return ReadDictionary(cursor);
    case kString:
    case kTypedString: return String(tables_.String(cursor));
    case kSymbol: return String(Read(cursor).String());
    case kInteger:
    case kFloat: return ReadNumber(cursor);
    default: return Ignored();
  }
}

Attribute AttributeDecoder::DecodeShardy(Cursor& cursor) {
  // By code, a letter for each field: an (a)ttribute, an (o)ptional one, a (b)oolean, an (i)nteger or a
  // (s)tring. A capital is a list of them. A dimension's priority, its last field, is left out.
  static constexpr std::string_view kFields[] = {"A",   "si",  "AI", "ii",   "so",       "Ab",
                                                 "aAA", "A",   "I",  "A",    "IAAIIIIb", "A",
                                                 "A",   "Aii", "A",  "aAAA", "A",        "aAAAi"};
  const uint64_t code = cursor.Number();
  if (code >= std::size(kFields)) {
    cursor.Fail("unknown Shardy attribute ", code);
    return {};
  }
  Attribute fields{.kind = Kind::kArray};
  for (const char kind : kFields[code]) Append(fields, ReadField(cursor, kind));
  return fields;
}

const Attribute& AttributeDecoder::ReadField(Cursor& cursor, char kind) {
  switch (kind) {
    case 'a': return Read(cursor);
    case 'o': return ReadOptional(cursor);
    case 'b': return Keep(Integer(cursor.Byte()));
    case 'i': return Keep(Integer(cursor.SignedNumber()));
    case 's': return Keep(String(tables_.String(cursor)));
    case 'A': return Keep(ReadArray(cursor));
    default: return Keep(ReadIntegers(cursor));
  }
}

Attribute AttributeDecoder::Integer(int64_t value) const {
  return {.kind = Kind::kNumber, .type = &integer_, .bits = static_cast<uint64_t>(value)};
}

Attribute AttributeDecoder::ReadNumber(Cursor& cursor) {
  Attribute number{.kind = Kind::kNumber, .type = &types_.Read(cursor)};
  if (number.type->kind == Type::Kind::kUnsupported) return number;
  if (number.type->kind != Type::Kind::kElement || IsComplex(number.type->shape.type)) {
    cursor.Fail("a number is neither an integer nor a float");
    return {};
  }
  const int width = BitWidth(number.type->shape.type);
  number.bits = (width <= 8 ? cursor.Byte() : cursor.SignedNumber()) & UINT64_MAX >> (64 - width);
  return number;
}

Attribute AttributeDecoder::ReadTensor(Cursor& cursor) {
  Attribute tensor{.kind = Kind::kTensor, .type = &types_.Read(cursor), .bytes = cursor.Blob()};
  const Type& type = *tensor.type;
  if (type.kind == Type::Kind::kUnsupported) return tensor;
  if (type.kind != Type::Kind::kArray || type.shape.type == ElementType::kToken) {
    cursor.Fail("a constant's type is not that of a tensor");
    return {};
  }
  tensor.weight = type.weight + type.shape.byte_size();
  return tensor;
}

Attribute AttributeDecoder::ReadArray(Cursor& cursor) {
  Attribute array{.kind = Kind::kArray};
  cursor.List([&] { Append(array, Read(cursor)); });
  return array;
}

Attribute AttributeDecoder::ReadIntegers(Cursor& cursor) {
  Attribute array{.kind = Kind::kArray};
  cursor.List([&] { Append(array, Keep(Integer(cursor.SignedNumber()))); });
  return array;
}

Attribute AttributeDecoder::ReadDictionary(Cursor& cursor) {
  std::vector<std::pair<std::string_view, const Attribute*>> entries;
  cursor.List([&] {
    const std::string_view name = Read(cursor).String();
    if (name.empty() || name.size() > kLongestName) {
      cursor.Fail("an attribute's name must have from 1 to ", kLongestName, " bytes");
    }
    entries.emplace_back(name, &Read(cursor));
  });
  std::ranges::stable_sort(entries, {}, [](const auto& entry) { return entry.first; });
  Attribute dictionary{.kind = Kind::kDictionary};
  for (const auto& [name, value] : entries) {
    if (dictionary.names.empty() || dictionary.names.back() != name) Append(dictionary, name, *value);
  }
  return dictionary;
}

// Becomes the array [result's position in its tuple, operand].
Attribute AttributeDecoder::ReadAlias(Cursor& cursor) {
  const Attribute result_path = ReadIntegers(cursor);
  Attribute alias{.kind = Kind::kArray};
  Append(alias, Keep(Integer(result_path[0].Integer())));
  Append(alias, Keep(Integer(cursor.SignedNumber())));
  if (result_path.elements.size() > 1 || cursor.Number() != 0) {
    cursor.Fail("an alias within nested tuples is not supported");
  }
  return alias;
}

}  // namespace kiln::vhlo
