// Any bytes are an artifact that loads, or an error. Its code is linked, but never run.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "google/protobuf/io/coded_stream.h"
#include "xla/api/loader.h"
#include "xla/api/runner.h"
#include "xla/runtime/format/bundle.h"
#include "xla/runtime/format/layout.h"

// Only libFuzzer defines it, and only libFuzzer calls the mutator.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace kiln {
namespace {

using Random = std::minstd_rand;

// Corrects the size and the checksum, which would otherwise turn away every change.
std::string Sealed(const uint8_t* data, size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  format::Preamble preamble;
  if (size < sizeof preamble + sizeof(format::Header)) return bytes;
  std::memcpy(&preamble, data, sizeof preamble);
  if (preamble.format_version != 1) std::memcpy(&bytes[sizeof preamble], &size, sizeof size);
  preamble.checksum =
      static_cast<uint32_t>(absl::ComputeCrc32c(std::string_view(bytes).substr(sizeof preamble)));
  std::memcpy(bytes.data(), &preamble, sizeof preamble);
  return bytes;
}

// The plan of a transform takes memory and time in proportion to its length, and rightly so.
bool HasLongTransform(const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks) {
  const auto in_list = [](const proto::ThunkList& list) { return HasLongTransform(list.thunks()); };
  return std::ranges::any_of(thunks, [&](const proto::Thunk& thunk) {
    return std::ranges::any_of(thunk.fft().signal().dimensions(), [](int64_t size) { return size > 1024; }) ||
           HasLongTransform(thunk.loop().condition()) || HasLongTransform(thunk.loop().body()) ||
           std::ranges::any_of(thunk.conditional().branches(), in_list) ||
           std::ranges::any_of(thunk.concurrent().lanes(), in_list);
  });
}

void Load(const format::Bundle& bundle) {
  for (const format::Variant& variant : bundle.variants) {
    const absl::StatusOr<Artifact> artifact = Artifact::FromVariant(variant);
    if (artifact.ok() && HasLongTransform(artifact->program.thunks())) return;
  }
  for (const char* const target : {"host", "emulator"}) {
    absl::StatusOr<LoadedVariant> loaded = LoadBest(bundle, {target});
    if (loaded.ok()) Runner::Create(*std::move(loaded)).IgnoreError();
  }
}

std::string MutatedBytes(std::string bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

// A field of a protobuf message, which is a number or bytes.
struct Field {
  uint32_t tag = 0;
  uint64_t number = 0;  // Or the count of the bytes.
  std::string bytes;
  bool has_bytes() const { return tag % 8 == 2; }
};

// None if it is no message.
std::vector<Field> FieldsOf(const std::string& message) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()),
                                               static_cast<int>(message.size()));
  std::vector<Field> fields;
  while (const uint32_t tag = input.ReadTag()) {
    Field& field = fields.emplace_back(Field{tag});
    if ((tag % 8 != 0 && !field.has_bytes()) || !input.ReadVarint64(&field.number)) return {};
    if (field.has_bytes() &&
        (field.number > message.size() || !input.ReadString(&field.bytes, static_cast<int>(field.number)))) {
      return {};
    }
  }
  return fields;
}

void AppendVarint(uint64_t number, std::string& bytes) {
  uint8_t buffer[10];
  bytes.append(buffer, google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, buffer));
}

uint64_t TellingNumber(Random& random) {
  const uint64_t power = uint64_t{1} << random() % 64;
  const uint64_t choices[] = {random() % 20, random() % 20, power, power - 1, -power};
  return choices[random() % std::size(choices)];
}

// Changes one field, at any depth, and keeps the lengths around it right.
std::string MutatedMessage(const std::string& message, Random& random) {
  std::vector<Field> fields = FieldsOf(message);
  std::string changed;
  if (fields.empty()) {
    if (random() % 2 == 0) return MutatedBytes(message);
    changed = message.substr(0, random() % (message.size() + 1));  // It may be a list of numbers.
    AppendVarint(TellingNumber(random), changed);
    return changed;
  }
  const auto field = fields.begin() + static_cast<int>(random() % fields.size());
  switch (random() % 12) {
    case 0: fields.erase(field); break;
    case 1: fields.push_back(Field(*field)); break;
    case 2: field->tag = field->tag % 8 + 8 * (1 + random() % 22); break;
    case 3: fields.push_back({static_cast<uint32_t>(8 * (1 + random() % 22)), TellingNumber(random)}); break;
    default:
      field->number = TellingNumber(random);
      if (field->has_bytes()) field->bytes = MutatedMessage(field->bytes, random);
  }
  for (const Field& kept : fields) {
    AppendVarint(kept.tag, changed);
    AppendVarint(kept.has_bytes() ? kept.bytes.size() : kept.number, changed);
    changed += kept.bytes;
  }
  return changed;
}

}  // namespace
}  // namespace kiln

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::StatusOr<kiln::format::Bundle> bundle = kiln::format::ParseBundle(kiln::Sealed(data, size));
  if (bundle.ok()) kiln::Load(*bundle);
  return 0;
}

// Changes the file as a whole, or the program or an object within it.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  kiln::Random random(seed);
  absl::StatusOr<kiln::format::Bundle> bundle = kiln::format::ParseBundle(kiln::Sealed(data, size));
  if (!bundle.ok() || random() % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  kiln::format::Variant& variant = bundle->variants[random() % bundle->variants.size()];
  if (variant.objects.empty() || random() % 3 != 0) {
    variant.program = kiln::CordOf(kiln::MutatedMessage(std::string(variant.program), random));
  } else {
    absl::Cord& object = variant.objects[random() % variant.objects.size()];
    object = kiln::CordOf(kiln::MutatedBytes(std::string(object)));
  }
  return std::string(SerializeBundle(*bundle)).copy(reinterpret_cast<char*>(data), max_size);
}
