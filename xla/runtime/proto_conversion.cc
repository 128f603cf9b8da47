#include "xla/runtime/proto_conversion.h"

#include <algorithm>
#include <string>
#include <variant>

#include "absl/strings/ascii.h"
#include "xla/base/status.h"
#include "xla/runtime/format/shape_message.h"

namespace kiln {
namespace {

absl::StatusOr<ForeignAttribute> FromProto(const proto::Dictionary::Entry& entry) {
  if (entry.has_text()) return ForeignAttribute{entry.name(), entry.text()};
  if (entry.has_dictionary()) {
    KILN_ASSIGN_OR_RETURN(ForeignDictionary dictionary, kiln::FromProto(entry.dictionary()));
    return ForeignAttribute{entry.name(), std::move(dictionary)};
  }
  KILN_ASSIGN_OR_RETURN(Literal literal, LiteralFromProto(entry.literal().shape(), entry.literal().data()));
  return ForeignAttribute{entry.name(), std::move(literal)};
}

// "all-reduce-start"
std::string CollectiveText(const proto::CollectiveThunk& collective) {
  std::string text = proto::CollectiveThunk::Kind_Name(collective.kind());
  if (collective.phase() != proto::CollectiveThunk::WHOLE) {
    absl::StrAppend(&text, "_", proto::CollectiveThunk::Phase_Name(collective.phase()));
  }
  std::ranges::replace(text, '_', '-');
  return absl::AsciiStrToLower(text);
}

}  // namespace

proto::Shape ToProto(const Shape& shape) {
  proto::Shape message;
  format::WriteShape(shape, message);
  return message;
}

absl::StatusOr<Shape> FromProto(const proto::Shape& message) { return format::ReadShape(message); }

absl::StatusOr<Literal> LiteralFromProto(const proto::Shape& message, std::string_view bytes) {
  KILN_ASSIGN_OR_RETURN(Shape shape, FromProto(message));
  if (shape.byte_size() != bytes.size()) {
    return InvalidArgument("A constant of shape ", shape, " has ", bytes.size(), " bytes");
  }
  return Literal(std::move(shape), {reinterpret_cast<const std::byte*>(bytes.data()), bytes.size()});
}

std::string_view BytesOf(const Literal& literal) {
  return {reinterpret_cast<const char*>(literal.bytes().data()), literal.bytes().size()};
}

proto::Dictionary ToProto(const ForeignDictionary& dictionary) {
  proto::Dictionary message;
  for (const auto& [name, value] : dictionary) {
    proto::Dictionary::Entry& entry = *message.add_entries();
    entry.set_name(name);
    if (const auto* literal = std::get_if<Literal>(&value)) {
      *entry.mutable_literal()->mutable_shape() = ToProto(literal->shape());
      entry.mutable_literal()->set_data(BytesOf(*literal));
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      entry.set_text(*text);
    } else {
      *entry.mutable_dictionary() = ToProto(std::get<ForeignDictionary>(value));
    }
  }
  return message;
}

absl::StatusOr<ForeignDictionary> FromProto(const proto::Dictionary& message) {
  ForeignDictionary dictionary;
  for (const proto::Dictionary::Entry& entry : message.entries()) {
    KILN_ASSIGN_OR_RETURN(dictionary.emplace_back(), FromProto(entry));
  }
  return dictionary;
}

proto::CustomCallThunk DescribeCustomCall(std::string_view target, int64_t api_version,
                                          const ForeignDictionary& attributes, std::string_view opaque,
                                          absl::Span<const Shape> operands, absl::Span<const Shape> results) {
  proto::CustomCallThunk call;
  call.set_target(target);
  call.set_api_version(static_cast<int32_t>(api_version));
  *call.mutable_attributes() = ToProto(attributes);
  call.set_opaque(opaque);
  for (const Shape& shape : operands) *call.add_operands() = ToProto(shape);
  for (const Shape& shape : results) *call.add_results() = ToProto(shape);
  return call;
}

std::string KindText(const proto::Thunk& thunk) {
  switch (thunk.kind_case()) {
    case proto::Thunk::kKernel:
      return absl::StrCat(thunk.kernel().symbol(), " x", thunk.kernel().tasks(),
                          thunk.kernel().single_threaded() ? " on one thread" : "");
    case proto::Thunk::kLaunch:
      return absl::StrCat(thunk.launch().symbol(), " <<<", thunk.launch().blocks(), ", ",
                          thunk.launch().threads(), ">>>");
    case proto::Thunk::kCollective: return CollectiveText(thunk.collective());
    case proto::Thunk::kDeviceNumber: return "device-number";
    case proto::Thunk::kCopy: return "copy";
    case proto::Thunk::kSwap: return "swap";
    case proto::Thunk::kLoop: return "while";
    case proto::Thunk::kConditional: return "conditional";
    case proto::Thunk::kConcurrent: return "concurrent";
    case proto::Thunk::kOnednn: return absl::StrCat("onednn x", thunk.onednn().tasks());
    case proto::Thunk::kFft: return thunk.fft().single_threaded() ? "fft on one thread" : "fft";
    case proto::Thunk::kSort: return "sort";
    case proto::Thunk::kTopK: return "top-k";
    default: return absl::StrCat("custom-call ", thunk.custom_call().target());
  }
}

}  // namespace kiln
