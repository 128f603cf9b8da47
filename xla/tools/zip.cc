#include "xla/tools/zip.h"

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "xla/base/status.h"

namespace kiln::tools {
namespace {

constexpr std::string_view kMemberSignature = "PK\3\4";
constexpr std::string_view kEntrySignature = "PK\1\2";
constexpr std::string_view kEndSignature = "PK\5\6";
constexpr std::string_view kLargeEndSignature = "PK\6\6";
constexpr std::string_view kLocatorSignature = "PK\6\7";

constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;
constexpr uint16_t kLargeSizesField = 1;    // The extra field of ZIP64.
constexpr uint32_t kSeeLarge = 0xFFFFFFFF;  // Stands for a number that is in a ZIP64 record.
constexpr uint16_t kLargeVersion = 45;
constexpr uint16_t kFirstDate = 0x21;  // 1 January 1980.

// The records, each of which follows its signature. Like the host, they are little-endian.
#pragma pack(push, 1)
struct Description {
  uint16_t version_needed = kLargeVersion, flags = 0, method = kStored, time = 0, date = kFirstDate;
  uint32_t checksum = 0, packed_size = kSeeLarge, size = kSeeLarge;
  uint16_t name_size = 0, extra_size = 0;
};
struct Entry {
  uint16_t version_made = kLargeVersion;
  Description description;
  uint16_t comment_size = 0, disk = 0, internal_attributes = 0;
  uint32_t external_attributes = 0, offset = kSeeLarge;
};
struct LargeEnd {
  uint64_t remaining_size = sizeof(LargeEnd) - sizeof(uint64_t);
  uint16_t version_made = kLargeVersion, version_needed = kLargeVersion;
  uint32_t disk = 0, directory_disk = 0;
  uint64_t count_on_disk = 0, count = 0, directory_size = 0, directory_offset = 0;
};
struct Locator {
  uint32_t disk = 0;
  uint64_t large_end_offset = 0;
  uint32_t disk_count = 1;
};
struct End {
  uint16_t disk = 0, directory_disk = 0, count_on_disk = 0xFFFF, count = 0xFFFF;
  uint32_t directory_size = kSeeLarge, directory_offset = kSeeLarge;
  uint16_t comment_size = 0;
};
#pragma pack(pop)

// Reading past the end, or a wrong signature, gives zeros and clears `intact`.
struct Cursor {
  std::string_view rest;
  bool& intact;

  std::string_view Bytes(uint64_t count) {
    intact &= count <= rest.size();
    const std::string_view bytes = rest.substr(0, count);
    rest.remove_prefix(bytes.size());
    return bytes;
  }
  Cursor At(uint64_t offset) const {
    Cursor moved = *this;
    moved.Bytes(offset);
    return moved;
  }
  template <typename Record>
  Record Read(std::string_view signature = "") {
    intact &= Bytes(signature.size()) == signature;
    Record record{};
    const std::string_view bytes = Bytes(sizeof(Record));
    if (intact) std::memcpy(&record, bytes.data(), sizeof(Record));
    return record;
  }
};

void Append(std::string& bytes, const auto&... records) {
  (bytes.append(reinterpret_cast<const char*>(&records), sizeof(records)), ...);
}

uint32_t Checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// Returns what could be inflated, up to `size` bytes. It grows as it goes, since `size` may be a lie.
std::string Inflate(std::string_view packed, uint64_t size) {
  constexpr size_t kBlockSize = 1 << 16;
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return {};
  const absl::Cleanup finish = [&] { inflateEnd(&stream); };
  std::string contents;
  for (int state = Z_OK; state == Z_OK && contents.size() < size;) {
    const std::string_view input = packed.substr(stream.total_in, kBlockSize);
    stream.avail_out = std::min(kBlockSize, size - stream.total_out);
    contents.resize(stream.total_out + stream.avail_out);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream.avail_in = input.size();
    stream.next_out = reinterpret_cast<Bytef*>(contents.data() + stream.total_out);
    state = inflate(&stream, Z_NO_FLUSH);
    contents.resize(stream.total_out);
  }
  return contents;
}

absl::StatusOr<PackedMember> ReadMember(const Cursor& archive, Cursor& directory) {
  const auto entry = directory.Read<Entry>(kEntrySignature);
  const Description description = entry.description;
  const std::string_view name = directory.Bytes(description.name_size);
  Cursor extra{directory.Bytes(description.extra_size), archive.intact};
  directory.Bytes(entry.comment_size);

  uint64_t size = description.size, packed_size = description.packed_size, offset = entry.offset;
  while (!extra.rest.empty()) {
    const auto kind = extra.Read<uint16_t>();
    Cursor field{extra.Bytes(extra.Read<uint16_t>()), archive.intact};
    for (uint64_t* number : {&size, &packed_size, &offset}) {
      if (kind == kLargeSizesField && *number == kSeeLarge) *number = field.Read<uint64_t>();
    }
  }
  Cursor member = archive.At(offset);
  const auto local = member.Read<Description>(kMemberSignature);
  member.Bytes(local.name_size + local.extra_size);
  const std::string_view packed = member.Bytes(packed_size);
  KILN_REQUIRE(archive.intact, "the archive is damaged");
  KILN_REQUIRE(description.method == kStored || description.method == kDeflated, "member ", name,
               " is neither stored nor deflated");
  return PackedMember{name, packed, description.method == kDeflated, size, description.checksum};
}

}  // namespace

std::string PackedMember::Head(uint64_t count) const {
  count = std::min(count, size);
  return is_deflated ? Inflate(packed, count) : std::string(packed.substr(0, count));
}

absl::StatusOr<std::string> PackedMember::Unpack() const {
  std::string contents = Head(size);
  KILN_REQUIRE(contents.size() == size && Checksum(contents) == checksum, "it is damaged");
  return contents;
}

bool IsZip(std::string_view bytes) { return bytes.starts_with("PK"); }

absl::StatusOr<std::vector<PackedMember>> ReadZip(std::string_view bytes) {
  bool intact = true;
  const Cursor archive{bytes, intact};
  constexpr size_t kEndSize = kEndSignature.size() + sizeof(End);
  const size_t end_offset = bytes.rfind(kEndSignature, bytes.size() - kEndSize);
  const auto end = archive.At(end_offset).Read<End>(kEndSignature);
  LargeEnd summary{.count = end.count, .directory_offset = end.directory_offset};
  constexpr size_t kLocatorSize = kLocatorSignature.size() + sizeof(Locator);
  if (intact && end_offset >= kLocatorSize &&
      bytes.substr(end_offset - kLocatorSize).starts_with(kLocatorSignature)) {
    const auto locator = archive.At(end_offset - kLocatorSize).Read<Locator>(kLocatorSignature);
    summary = archive.At(locator.large_end_offset).Read<LargeEnd>(kLargeEndSignature);
  }
  Cursor directory = archive.At(summary.directory_offset);
  KILN_REQUIRE(intact, "the archive is damaged or cut short");
  std::vector<PackedMember> members;
  while (members.size() < summary.count) {
    KILN_ASSIGN_OR_RETURN(members.emplace_back(), ReadMember(archive, directory));
  }
  return members;
}

std::string WriteZip(absl::Span<const ZipMember> members) {
  std::string archive, directory;
  for (const auto& [name, contents] : members) {
    const uint64_t size = contents.size(), offset = archive.size();
    Description description{.checksum = Checksum(contents), .name_size = static_cast<uint16_t>(name.size())};
    // A member's own header gives its two sizes, and its entry in the directory its offset too.
    const auto append_name = [&](std::string& bytes, auto... numbers) {
      Append(bytes += name, kLargeSizesField, uint16_t{sizeof(uint64_t) * sizeof...(numbers)}, numbers...);
    };
    description.extra_size = 2 * sizeof(uint16_t) + 2 * sizeof(uint64_t);
    Append(archive += kMemberSignature, description);
    append_name(archive, size, size);
    archive += contents;
    description.extra_size += sizeof(uint64_t);
    Append(directory += kEntrySignature, Entry{.description = description});
    append_name(directory, size, size, offset);
  }
  const LargeEnd summary{.count_on_disk = members.size(),
                         .count = members.size(),
                         .directory_size = directory.size(),
                         .directory_offset = archive.size()};
  archive += directory;
  const Locator locator{.large_end_offset = archive.size()};
  // NumPy knows an empty archive by its end record coming first.
  if (members.empty()) {
    Append(archive += kEndSignature, End{0, 0, 0, 0, 0, 0});
    return archive;
  }
  Append(archive += kLargeEndSignature, summary);
  Append(archive += kLocatorSignature, locator);
  Append(archive += kEndSignature, End{});
  return archive;
}

}  // namespace kiln::tools
