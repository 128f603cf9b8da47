#include "xla/pjrt/version.h"

#include <elf.h>

#include <cstdlib>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/Host.h"

// The linker's name for the header of the binary that this code is in.
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;  // NOLINT

namespace kiln::pjrt {
namespace {

// The hash of the binary's contents that the linker left in it.
std::string_view BuildId() {
  const char* base = reinterpret_cast<const char*>(&__ehdr_start);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(base + __ehdr_start.e_phoff);
  const auto padded = [](size_t size) { return (size + 3) / 4 * 4; };
  for (const Elf64_Phdr& segment : absl::MakeSpan(segments, __ehdr_start.e_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    for (const char* next = base + segment.p_vaddr; next < base + segment.p_vaddr + segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const Elf64_Nhdr*>(next);
      const char* contents = next + sizeof(note) + padded(note.n_namesz);
      if (note.n_type == NT_GNU_BUILD_ID) return {contents, note.n_descsz};
      next = contents + padded(note.n_descsz);
    }
  }
  return {};
}

}  // namespace

std::string PlatformVersion(std::string_view name_in_jax, const DeviceDescription& device) {
  // Hashed, since a flag's text may name another platform.
  const uint64_t flags = llvm::xxh3_64bits(llvm::StringRef(std::getenv("KILN_FLAGS")));
  std::string version = absl::StrCat("kiln ", absl::BytesToHexString(BuildId()), " ",
                                     llvm::sys::getHostCPUName().str(), " ", absl::Hex(flags));
  if (!device.target.empty()) {
    absl::StrAppend(&version, " ", name_in_jax, " ", device.driver_version, " ", device.target);
  }
  return version;
}

}  // namespace kiln::pjrt
