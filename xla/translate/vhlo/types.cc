// The codes are those of VhloBytecode.cpp in StableHLO, and of BuiltinDialectBytecode.td in MLIR. Shardy's
// operations have builtin types, and all others VHLO's.
#include "xla/translate/vhlo/types.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "xla/base/status.h"

namespace kiln::vhlo {
namespace {

// By code, in HLO's names where it has them.
// clang-format off
constexpr std::string_view kVhloNames[] = {
    "pred", "complex", "bf16", "f16", "f32", "f64", "f8e4m3fn", "f8e5m2", "function", "s64",
    "s4", "s8", "s16", "s32", "s64", "u4", "u8", "u16", "u32", "u64",
    "tensor", "bounded tensor", "token", "tuple", "quantized", "unranked tensor", "witness", "f8e4m3fnuz",
    "f8e5m2fnuz", "f8e4m3b11fnuz",
    "quantized", "s2", "u2", "none", "tf32", "f8e4m3", "f8e3m4", "f4e2m1fn", "f6e2m3fn", "f6e3m2fn",
    "f8e8m0fnu", "buffer", "future"};
constexpr std::string_view kBuiltinNames[] = {
    "integer", "s64", "function", "bf16", "f16", "f32", "f64", "f80", "f128", "complex",
    "memref", "memref", "none", "tensor", "bounded tensor", "tuple", "memref", "memref", "unranked tensor",
    "vector",
    "vector", "tf32", "f8e5m2", "f8e4m3", "f8e4m3fn", "f8e5m2fnuz", "f8e4m3fnuz", "f8e4m3b11fnuz", "f8e3m4",
    "f4e2m1fn",
    "f6e2m3fn", "f6e3m2fn", "f8e8m0fnu"};
// clang-format on
constexpr std::string_view kStableHloNames[] = {"token", "future"};

std::string NameOf(std::string_view dialect, uint64_t code) {
  absl::Span<const std::string_view> names;
  if (dialect == "vhlo") names = kVhloNames;
  if (dialect == "builtin") names = kBuiltinNames;
  if (dialect == "stablehlo") names = kStableHloNames;
  return code < names.size() ? std::string(names[code])
                             : absl::StrCat(code, " of the dialect '", dialect.substr(0, 32), "'");
}

Type Unsupported(std::string_view name, std::string_view reason = "") {
  return {.problem = Unimplemented("the type ", absl::CHexEscape(name), " is not supported", reason)};
}

Type Array(Shape shape) {
  constexpr int64_t kValueWeight = 128;
  if (absl::Status problem = CheckLimits(shape); !problem.ok()) return {.problem = std::move(problem)};
  const int64_t weight = kValueWeight + shape.rank() * static_cast<int64_t>(sizeof(int64_t));
  return {.kind = Type::Kind::kArray, .shape = std::move(shape), .weight = weight};
}

Type Named(std::string_view name) {
  if (name == "token") return Array(Shape());
  const std::optional<ElementType> type = ElementTypeNamed(name);
  return type ? TypeDecoder::Element(*type) : Unsupported(name);
}

// Earlier releases of MLIR had no codes for narrow floats: "f8E5M2".
Type FromText(std::string_view text) {
  text = text.substr(0, 64);
  return Named(absl::AsciiStrToLower(absl::StripPrefix(text.substr(0, text.find('\0')), "!stablehlo.")));
}

Type ReadInteger(Cursor& cursor) {
  constexpr uint64_t kUnsigned = 2;
  const uint64_t both = cursor.Number(), bits = both / 4;
  return Named(bits == 1 ? "pred" : absl::StrCat(both % 4 == kUnsigned ? "u" : "s", bits));
}

}  // namespace

Type TypeDecoder::Element(ElementType type) {
  return {.kind = Type::Kind::kElement,
          .problem = InvalidArgument("a value of type ", type, " must be a tensor"),
          .shape = {type}};
}

const Type& TypeDecoder::At(Cursor& cursor, uint64_t position) {
  return table_.Get(cursor, position, [&](const Tables::Entry& entry, Cursor contents) -> const Type& {
    return types_.emplace_back(Decode(entry, contents));
  });
}

Type TypeDecoder::Decode(const Tables::Entry& entry, Cursor cursor) {
  if (entry.is_text) return FromText(entry.bytes);
  const std::string name = NameOf(entry.dialect, cursor.Number());
  if (name == "integer") return ReadInteger(cursor);
  if (name == "complex") return ReadComplex(cursor);
  if (name == "bounded tensor") cursor.Number();  // The bounds say nothing of sizes that are known.
  if (name == "tensor" || name == "bounded tensor") return ReadTensor(cursor);
  // What a future waits for is computed where it starts.
  if (name == "tuple" || name == "future") return ReadTuple(cursor);
  return Named(name);
}

Type TypeDecoder::ReadComplex(Cursor& cursor) {
  const Type& part = Read(cursor);
  if (part.kind != Type::Kind::kElement) return Unsupported("complex");
  const ElementType type = part.shape.type;
  if (type == ElementType::kF32 || type == ElementType::kF64) return Element(ComplexType(type));
  return Unsupported(absl::StrCat("complex<", type, ">"));
}

Type TypeDecoder::ReadTensor(Cursor& cursor) {
  Dimensions sizes;
  cursor.List([&] { sizes.push_back(cursor.SignedNumber()); });
  const Type& element = Read(cursor);
  if (element.kind == Type::Kind::kUnsupported) return {.problem = element.problem};
  if (element.kind != Type::Kind::kElement) return Unsupported("tensor", ": its elements must be numbers");
  if (std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; })) {
    return Array({element.shape.type, std::move(sizes)});
  }
  const std::string text = absl::StrJoin(
      sizes, ",", [](std::string* out, int64_t size) { *out += size < 0 ? "?" : absl::StrCat(size); });
  return Unsupported(absl::StrCat(element.shape.type, "[", text, "]"), ": every size must be known");
}

Type TypeDecoder::ReadTuple(Cursor& cursor) {
  Type tuple{.kind = Type::Kind::kTuple, .array_count = 0, .weight = 1};
  cursor.List([&] {
    const Type& member = Read(cursor);
    tuple.members.push_back({&member, tuple.array_count});
    tuple.problem.Update(member.problem);
    tuple.array_count = std::min(tuple.array_count + member.array_count, kMaxWeight);
    tuple.weight = std::min(tuple.weight + member.weight, kMaxWeight);
    tuple.depth = std::max(tuple.depth, member.depth + 1);
  });
  return tuple;
}

}  // namespace kiln::vhlo
