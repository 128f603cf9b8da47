#include <cstring>

#include "absl/crc/crc32c.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/runtime/format/bundle.h"
#include "xla/runtime/format/layout.h"
#include "xla/runtime/format/manifest.pb.h"
#include "xla/runtime/format/shape_message.h"

namespace kiln::format {
namespace {

template <typename... Pieces>
absl::Status Damaged(const Pieces&... how) {
  return absl::DataLossError(absl::StrCat("the artifact is damaged: ", how...));
}

// Sections are shared, so the parts that a loader copies may add up to more than the file, but not by this
// much.
constexpr uint64_t kMostUsesOfAByte = 256;

class Reader {
 public:
  explicit Reader(SharedBytes file) : file_(std::move(file)), rest_(file_.view) {}

  absl::StatusOr<Bundle> Read() {
    if (!IsBundle(rest_)) return InvalidArgument("this is not a Kiln artifact");
    KILN_ASSIGN_OR_RETURN(const Preamble preamble, Take<Preamble>());
    if (preamble.format_version == 0 || preamble.format_version > kFormatVersion) {
      return InvalidArgument("the artifact has format version ", preamble.format_version,
                             ", and this Kiln reads versions 1 to ", kFormatVersion,
                             "; install a later Kiln");
    }
    KILN_ASSIGN_OR_RETURN(const proto::Manifest manifest, preamble.format_version == 1
                                                              ? ReadVersion1Manifest(preamble)
                                                              : ReadManifest(preamble));
    if (manifest.variants().empty()) return Damaged("it holds no program");
    Bundle bundle{{.name = manifest.name(), .metadata = manifest.metadata()}};
    for (const auto& [arrays, list] : {std::pair(&manifest.parameters(), &bundle.signature.parameters),
                                       std::pair(&manifest.results(), &bundle.signature.results)}) {
      for (const proto::Array& array : *arrays) {
        KILN_ASSIGN_OR_RETURN(list->emplace_back(NamedArray{array.name()}).shape, ReadShape(array.shape()));
      }
    }
    for (const proto::Variant& variant : manifest.variants()) {
      KILN_ASSIGN_OR_RETURN(bundle.variants.emplace_back(), ReadVariant(variant));
    }
    return bundle;
  }

 private:
  template <typename Record>
  absl::StatusOr<Record> Take() {
    Record record;
    if (rest_.size() < sizeof record) return Damaged("it is cut short");
    std::memcpy(&record, rest_.data(), sizeof record);
    rest_.remove_prefix(sizeof record);
    return record;
  }

  absl::Status ReadTable(const Preamble& preamble, uint64_t count) {
    const std::string_view bytes = file_.view;
    if (preamble.checksum != static_cast<uint32_t>(absl::ComputeCrc32c(bytes.substr(sizeof preamble)))) {
      return Damaged("its checksum is wrong");
    }
    for (uint64_t i = 0; i < count; ++i) {
      KILN_ASSIGN_OR_RETURN(const Section section, Take<Section>());
      if (section.offset % kSectionAlignment != 0 || section.offset > bytes.size() ||
          section.size > bytes.size() - section.offset) {
        return Damaged("section ", i, " is out of place");
      }
      sections_.push_back(bytes.substr(section.offset, section.size));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string_view> At(uint32_t section) const {
    if (section >= sections_.size()) return Damaged("it has no section ", section);
    return sections_[section];
  }

  absl::Status Append(uint32_t section, absl::Cord& cord) {
    KILN_ASSIGN_OR_RETURN(const std::string_view bytes, At(section));
    used_bytes_ += bytes.size();
    if (used_bytes_ / kMostUsesOfAByte > file_.view.size())
      return Damaged("it repeats its sections too often");
    cord.Append(file_.Share(bytes));
    return absl::OkStatus();
  }

  absl::Status ParseFirstSection(google::protobuf::MessageLite& message) const {
    KILN_ASSIGN_OR_RETURN(const std::string_view bytes, At(0));
    return message.ParseFromString(bytes) ? absl::OkStatus() : Damaged("its manifest does not parse");
  }

  absl::StatusOr<proto::Manifest> ReadManifest(const Preamble& preamble) {
    KILN_ASSIGN_OR_RETURN(const Header header, Take<Header>());
    if (header.file_size != file_.view.size()) {
      return Damaged("it has ", file_.view.size(), " bytes, and should have ", header.file_size);
    }
    KILN_RETURN_IF_ERROR(ReadTable(preamble, header.section_count));
    proto::Manifest manifest;
    KILN_RETURN_IF_ERROR(ParseFirstSection(manifest));
    return manifest;
  }

  // Version 1 has no manifest, so this makes one up. It leaves out the code, which no longer runs.
  absl::StatusOr<proto::Manifest> ReadVersion1Manifest(const Preamble& preamble) {
    constexpr uint32_t kSourceSection = 1;
    KILN_RETURN_IF_ERROR(Take<Version1Header>().status());
    KILN_RETURN_IF_ERROR(ReadTable(preamble, kSourceSection + 1));
    proto::Version1Program program;
    KILN_RETURN_IF_ERROR(ParseFirstSection(program));
    proto::Manifest manifest;
    manifest.set_name(program.name());
    for (const proto::Shape& shape : program.parameters()) {
      *manifest.add_parameters()->mutable_shape() = shape;
    }
    for (const proto::Shape& shape : program.results()) *manifest.add_results()->mutable_shape() = shape;
    proto::Variant& variant = *manifest.add_variants();
    variant.set_target("host");
    variant.set_code_version(1);
    variant.add_source(kSourceSection);
    if (program.keeps_subnormals()) {  // The only option that it recorded.
      proto::Flag& flag = *variant.add_flags();
      flag.set_name("xla_cpu_ftz");
      flag.set_value("false");
    }
    return manifest;
  }

  absl::StatusOr<Variant> ReadVariant(const proto::Variant& message) {
    Variant variant{.target = message.target(), .code_version = message.code_version()};
    for (const uint32_t section : message.source()) KILN_RETURN_IF_ERROR(Append(section, variant.source));
    for (const proto::Flag& flag : message.flags()) variant.flags.emplace_back(flag.name(), flag.value());
    KILN_RETURN_IF_ERROR(Append(message.program(), variant.program));
    for (const uint32_t section : message.objects()) {
      KILN_RETURN_IF_ERROR(Append(section, variant.objects.emplace_back()));
    }
    for (const proto::Constant& constant : message.constants()) {
      KILN_ASSIGN_OR_RETURN(Shape shape, ReadShape(constant.shape()));
      KILN_ASSIGN_OR_RETURN(const std::string_view bytes, At(constant.section()));
      if (shape.byte_size() != bytes.size()) return Damaged("a ", shape, " has ", bytes.size(), " bytes");
      auto* const data = reinterpret_cast<std::byte*>(const_cast<char*>(bytes.data()));
      variant.constants.push_back(Literal::Sharing(std::move(shape), {file_.owner, data}));
    }
    return variant;
  }

  const SharedBytes file_;
  std::string_view rest_;
  std::vector<std::string_view> sections_;
  uint64_t used_bytes_ = 0;
};

}  // namespace

bool IsBundle(std::string_view bytes) { return bytes.starts_with(kMagic); }

absl::StatusOr<Bundle> ParseBundle(std::string_view bytes) {
  return Reader(SharedBytes::CopyOf(bytes)).Read();
}

absl::StatusOr<Bundle> ParseBundle(SharedBytes bytes, std::string_view file_name) {
  absl::StatusOr<Bundle> bundle = Reader(std::move(bytes)).Read();
  if (bundle.ok()) return bundle;
  return absl::Status(bundle.status().code(), absl::StrCat(file_name, ": ", bundle.status().message()));
}

absl::StatusOr<Bundle> ReadBundle(const std::string& path) {
  KILN_ASSIGN_OR_RETURN(SharedBytes file, MapFile(path));
  return ParseBundle(std::move(file), path);
}

}  // namespace kiln::format
