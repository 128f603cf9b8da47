#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/crc/crc32c.h"
#include "xla/base/arithmetic.h"
#include "xla/base/file.h"
#include "xla/base/status.h"
#include "xla/runtime/format/bundle.h"
#include "xla/runtime/format/layout.h"
#include "xla/runtime/format/manifest.pb.h"
#include "xla/runtime/format/shape_message.h"

namespace kiln::format {
namespace {

template <typename Record>
std::string_view ViewOf(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

std::string_view ViewOf(const Literal& literal) {
  return {reinterpret_cast<const char*>(literal.bytes().data()), literal.bytes().size()};
}

absl::Cord CordOf(const Literal& literal) {
  return absl::MakeCordFromExternal(ViewOf(literal), [literal] {});
}

void Describe(const NamedArray& array, proto::Array& message) {
  message.set_name(array.name);
  WriteShape(array.shape, *message.mutable_shape());
}

// Cuts `source` into pieces, so that each large constant that it holds is one of them. Every kStride-th
// window of the source is looked up among kStride consecutive windows of each constant, one of which must be
// hit.
std::vector<absl::Cord> CutAtConstants(const absl::Cord& source, const Bundle& bundle) {
  constexpr size_t kSmallestConstant = 1024, kWindow = 32, kStride = 64;
  constexpr int kMostComparisons = 4;  // With each constant, which keeps the time linear.
  struct Place {
    const Literal* constant;
    size_t offset;
  };
  absl::flat_hash_map<std::string_view, Place> windows;
  for (const Variant& variant : bundle.variants) {
    for (const Literal& constant : variant.constants) {
      const std::string_view bytes = ViewOf(constant);
      if (bytes.size() < kSmallestConstant) continue;
      for (size_t i = 0, offset = bytes.size() / 2; i < kStride; ++i, ++offset) {
        windows.try_emplace(bytes.substr(offset, kWindow), Place{&constant, offset});
      }
    }
  }
  if (windows.empty()) return {source};

  absl::Cord flat = source;
  const std::string_view text = flat.Flatten();
  absl::flat_hash_map<const Literal*, int> comparisons;
  std::vector<absl::Cord> pieces;
  size_t done = 0;
  for (size_t probe = 0; probe < text.size(); probe = std::max(probe + kStride, done)) {
    const auto found = windows.find(text.substr(probe, kWindow));
    if (found == windows.end()) continue;
    const auto [constant, offset] = found->second;
    if (probe < done + offset || ++comparisons[constant] > kMostComparisons) continue;
    const size_t start = probe - offset;
    if (!text.substr(start).starts_with(ViewOf(*constant))) continue;
    pieces.insert(pieces.end(), {source.Subcord(done, start - done), CordOf(*constant)});
    done = start + pieces.back().size();
  }
  pieces.push_back(source.Subcord(done, text.size() - done));
  return pieces;
}

class Writer {
 public:
  absl::Cord Write(const Bundle& bundle) && {
    proto::Manifest manifest;
    manifest.set_name(bundle.signature.name);
    manifest.set_metadata(bundle.signature.metadata);
    for (const NamedArray& array : bundle.signature.parameters) Describe(array, *manifest.add_parameters());
    for (const NamedArray& array : bundle.signature.results) Describe(array, *manifest.add_results());
    for (const Variant& variant : bundle.variants) AddVariant(variant, bundle, *manifest.add_variants());
    sections_[0] = manifest.SerializeAsCord();

    const absl::Cord body = Body();
    absl::crc32c_t checksum{0};
    for (const std::string_view chunk : body.Chunks()) checksum = absl::ExtendCrc32c(checksum, chunk);
    Preamble preamble{.format_version = kFormatVersion, .checksum = static_cast<uint32_t>(checksum)};
    kMagic.copy(preamble.magic, sizeof preamble.magic);
    absl::Cord file(ViewOf(preamble));
    file.Append(body);
    return file;
  }

 private:
  uint32_t Add(const absl::Cord& bytes) {
    const auto [entry, is_new] = positions_.try_emplace(bytes, sections_.size());
    if (is_new) sections_.push_back(bytes);
    return entry->second;
  }

  void AddVariant(const Variant& variant, const Bundle& bundle, proto::Variant& message) {
    message.set_target(variant.target);
    for (const auto& [name, value] : variant.flags) {
      proto::Flag& flag = *message.add_flags();
      flag.set_name(name);
      flag.set_value(value);
    }
    message.set_code_version(variant.code_version);
    message.set_program(Add(variant.program));
    for (const absl::Cord& object : variant.objects) message.add_objects(Add(object));
    for (const Literal& literal : variant.constants) {
      proto::Constant& constant = *message.add_constants();
      WriteShape(literal.shape(), *constant.mutable_shape());
      constant.set_section(Add(CordOf(literal)));
    }
    for (const absl::Cord& piece : CutAtConstants(variant.source, bundle)) message.add_source(Add(piece));
  }

  // All that follows the preamble.
  absl::Cord Body() const {
    static constexpr char kPadding[kSectionAlignment] = {};
    absl::Cord table, contents;
    uint64_t end = sizeof(Preamble) + sizeof(Header) + sections_.size() * sizeof(Section);
    for (const absl::Cord& bytes : sections_) {
      const Section section{static_cast<uint64_t>(RoundUp(end, kSectionAlignment)), bytes.size()};
      table.Append(ViewOf(section));
      contents.Append(std::string_view(kPadding, section.offset - end));
      contents.Append(bytes);
      end = section.offset + section.size;
    }
    absl::Cord body(ViewOf(Header{end, sections_.size()}));
    body.Append(std::move(table));
    body.Append(std::move(contents));
    return body;
  }

  std::vector<absl::Cord> sections_ = {absl::Cord()};  // The first is kept for the manifest.
  absl::flat_hash_map<absl::Cord, uint32_t> positions_;
};

}  // namespace

absl::Cord SerializeBundle(const Bundle& bundle) { return Writer().Write(bundle); }

absl::Status WriteBundle(const Bundle& bundle, const std::string& path) {
  KILN_REQUIRE(!bundle.variants.empty(), "the artifact has not been compiled for any target");
  return WriteFiles({{path, SerializeBundle(bundle)}});
}

}  // namespace kiln::format
