// An artifact is a header, a table of sections and the sections, each aligned so that it can be used in
// place. They are the program, the source, the objects, and a shape and then data for each constant.
// Numbers are little-endian.
#include "xla/runtime/artifact.h"

#include <cstring>

#include "absl/crc/crc32c.h"
#include "google/protobuf/io/coded_stream.h"
#include "xla/base/arithmetic.h"
#include "xla/base/status.h"
#include "xla/runtime/kernel_abi.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

constexpr std::string_view kMagic = "KILNEXE\n";
constexpr uint32_t kFormatVersion = 1;
constexpr int kMaxMessageDepth = 1000;  // Protobuf's default would allow only 50 nested loops or branches.

struct Header {
  char magic[kMagic.size()];
  uint32_t format_version;
  uint32_t checksum;  // CRC-32C of everything after this field.
  uint32_t object_count;
  uint32_t constant_count;

  uint64_t section_count() const { return 2 + uint64_t{object_count} + 2 * uint64_t{constant_count}; }
};

struct Section {
  uint64_t offset;
  uint64_t size;
};

uint32_t Checksum(std::string_view artifact) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(artifact.substr(offsetof(Header, object_count))));
}

absl::Status Damaged(std::string_view how) {
  return absl::DataLossError(absl::StrCat("The artifact is damaged: ", how));
}

absl::StatusOr<Header> ReadHeader(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) return InvalidArgument("Not a Kiln artifact");
  Header header;
  if (bytes.size() < sizeof header) return Damaged("its header is cut short");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.format_version != kFormatVersion) {
    return InvalidArgument("The artifact has format version ", header.format_version,
                           ", and this Kiln reads version ", kFormatVersion, "; compile the program again");
  }
  if (header.checksum != Checksum(bytes)) return Damaged("its checksum is wrong");
  return header;
}

absl::StatusOr<std::vector<std::string_view>> ReadSections(std::string_view bytes, uint64_t count) {
  if (sizeof(Header) + count * sizeof(Section) > bytes.size()) return Damaged("its table is cut short");
  std::vector<std::string_view> sections;
  for (uint64_t i = 0; i < count; ++i) {
    Section section;
    std::memcpy(&section, bytes.data() + sizeof(Header) + i * sizeof section, sizeof section);
    if (section.offset > bytes.size() || section.size > bytes.size() - section.offset) {
      return Damaged("a section lies outside it");
    }
    sections.push_back(bytes.substr(section.offset, section.size));
  }
  return sections;
}

absl::Status Parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX)));
  stream.SetRecursionLimit(kMaxMessageDepth);
  return message.ParseFromCodedStream(&stream) ? absl::OkStatus() : Damaged("a message does not parse");
}

}  // namespace

std::string Artifact::Serialize() const {
  const std::string program_bytes = program.SerializeAsString();
  std::vector<std::string> shapes;
  for (const Literal& constant : constants) shapes.push_back(ToProto(constant.shape()).SerializeAsString());
  std::vector<std::string_view> sections = {program_bytes, source};
  sections.insert(sections.end(), objects.begin(), objects.end());
  for (size_t i = 0; i < constants.size(); ++i) {
    sections.insert(sections.end(), {shapes[i], BytesOf(constants[i])});
  }

  std::vector<Section> table;
  uint64_t end = sizeof(Header) + sections.size() * sizeof(Section);
  for (const std::string_view section : sections) {
    table.push_back({static_cast<uint64_t>(RoundUp(end, kBufferAlignment)), section.size()});
    end = table.back().offset + section.size();
  }

  std::string bytes(end, '\0');
  std::memcpy(bytes.data() + sizeof(Header), table.data(), table.size() * sizeof(Section));
  for (size_t i = 0; i < table.size(); ++i) sections[i].copy(bytes.data() + table[i].offset, table[i].size);
  Header header{.format_version = kFormatVersion,
                .object_count = static_cast<uint32_t>(objects.size()),
                .constant_count = static_cast<uint32_t>(constants.size())};
  kMagic.copy(header.magic, sizeof header.magic);
  std::memcpy(bytes.data(), &header, sizeof header);
  const uint32_t checksum = Checksum(bytes);
  std::memcpy(bytes.data() + offsetof(Header, checksum), &checksum, sizeof checksum);
  return bytes;
}

absl::StatusOr<Artifact> Artifact::Deserialize(std::string_view bytes) {
  KILN_ASSIGN_OR_RETURN(const Header header, ReadHeader(bytes));
  KILN_ASSIGN_OR_RETURN(const std::vector<std::string_view> sections,
                        ReadSections(bytes, header.section_count()));
  auto next = sections.begin();
  Artifact artifact;
  KILN_RETURN_IF_ERROR(Parse(*next++, artifact.program));
  artifact.source = *next++;
  for (uint32_t i = 0; i < header.object_count; ++i) artifact.objects.emplace_back(*next++);
  for (uint32_t i = 0; i < header.constant_count; ++i) {
    proto::Shape shape;
    KILN_RETURN_IF_ERROR(Parse(*next++, shape));
    KILN_ASSIGN_OR_RETURN(artifact.constants.emplace_back(), LiteralFromProto(shape, *next++));
  }
  return artifact;
}

}  // namespace kiln
