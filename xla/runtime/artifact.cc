#include "xla/runtime/artifact.h"

#include <algorithm>
#include <climits>

#include "google/protobuf/io/coded_stream.h"
#include "xla/base/limits.h"
#include "xla/base/shared_bytes.h"
#include "xla/base/status.h"
#include "xla/runtime/format/bundle.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

// Three messages stand for one level of branches. Protobuf's default would allow only 33 of those.
constexpr int kMaxMessageDepth = 4 * kMaxRegionDepth;

absl::StatusOr<format::Bundle> BundleOf(const Artifact& artifact, absl::Cord (*cord_of)(std::string_view)) {
  const proto::Program& program = artifact.program;
  format::Bundle bundle{{.name = program.name()}};
  for (const proto::Shape& shape : program.parameters()) {
    KILN_ASSIGN_OR_RETURN(bundle.signature.parameters.emplace_back().shape, FromProto(shape));
  }
  for (const proto::Shape& shape : program.results()) {
    KILN_ASSIGN_OR_RETURN(bundle.signature.results.emplace_back().shape, FromProto(shape));
  }
  format::Variant& variant = bundle.variants.emplace_back(
      format::Variant{.target = program.target().empty() ? "host" : program.target(),
                      .source = cord_of(artifact.source),
                      .program = program.SerializeAsCord(),
                      .constants = artifact.constants});
  for (const std::string& object : artifact.objects) variant.objects.push_back(cord_of(object));
  return bundle;
}

}  // namespace

absl::StatusOr<format::Bundle> Artifact::ToBundle() const {
  return BundleOf(*this, [](std::string_view bytes) { return CordOf(std::string(bytes)); });
}

absl::StatusOr<Artifact> Artifact::FromVariant(const format::Variant& variant) {
  if (!variant.has_usable_code()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "its code is from ", variant.code_version < format::kCodeVersion ? "an earlier" : "a later",
        " release of Kiln"));
  }
  Artifact artifact{.objects = std::vector<std::string>(variant.objects.begin(), variant.objects.end()),
                    .constants = variant.constants};
  const std::string bytes(variant.program);
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX)));
  stream.SetRecursionLimit(kMaxMessageDepth);
  if (!artifact.program.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage()) {
    return absl::DataLossError("the artifact is damaged: its program does not parse");
  }
  return artifact;
}

std::string Artifact::Serialize() const {
  return std::string(format::SerializeBundle(BundleOf(*this, BorrowedCord).value()));
}

absl::StatusOr<Artifact> Artifact::Deserialize(std::string_view bytes) {
  KILN_ASSIGN_OR_RETURN(const format::Bundle bundle, format::ParseBundle(bytes));
  KILN_ASSIGN_OR_RETURN(Artifact artifact, FromVariant(bundle.variants.front()));
  artifact.source = std::string(bundle.variants.front().source);
  return artifact;
}

absl::StatusOr<std::string> Artifact::SourceOf(std::string_view bytes) {
  KILN_ASSIGN_OR_RETURN(const format::Bundle bundle, format::ParseBundle(bytes));
  return std::string(bundle.variants.front().source);
}

}  // namespace kiln
