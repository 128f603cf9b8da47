#include "xla/runtime/elf_object.h"

#include <elf.h>

#include <cstring>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/file.h"

namespace kiln {
namespace {

// Either would let a small file ask for any amount of memory.
TEST(ElfObjectTest, RefusesSectionsThatOverlapOrAreManyZeros) {
  const std::string object = ReadFile("xla/runtime/testdata/kernels.o").value();
  ASSERT_TRUE(ElfObject::Parse(object).ok());
  Elf64_Ehdr header;
  std::memcpy(&header, object.data(), sizeof header);
  for (const Elf64_Shdr section : {Elf64_Shdr{.sh_type = SHT_PROGBITS, .sh_size = object.size()},
                                   Elf64_Shdr{.sh_type = SHT_NOBITS, .sh_size = 1 << 30}}) {
    std::string changed = object;
    std::memcpy(&changed[header.e_shoff], &section, sizeof section);
    EXPECT_THAT(ElfObject::Parse(changed).status().message(), testing::HasSubstr("sections are too large"));
  }
}

}  // namespace
}  // namespace kiln
