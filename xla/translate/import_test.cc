// What only C++ can see of an import. tests/test_import.py runs each kind of operation through JAX.
#include "xla/translate/import.h"

#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/file.h"
#include "xla/hlo/text.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::Pointee;

class ImportTest : public testing::TestWithParam<std::string> {
 protected:
  const std::string bytecode_ = ReadFile("xla/translate/program_" + GetParam() + ".mlirbc").value();
};
INSTANTIATE_TEST_SUITE_P(Versions, ImportTest,
                         testing::Values("0.9.0", "0.10.0", "0.12.0", "0.14.0", "1.15.0"));

TEST_P(ImportTest, KeepsOperationsInterfaceAndLocations) {
  const absl::StatusOr<Module> module = ImportStableHlo(bytecode_);
  ASSERT_TRUE(module.ok()) << module.status();
  EXPECT_EQ(module->name, "jit_f");
  EXPECT_THAT(module->donations, ElementsAre(FieldsAre(0, 1), FieldsAre(2, -1)));
  EXPECT_THAT(module->result_memory_kinds, ElementsAre("pinned_host", "device"));

  const Value picked = module->entry->results[0], scaled = module->entry->results[1];
  EXPECT_THAT(scaled->location, Pointee(FieldsAre("model.py", 12, 7, "jit(f)/mul")));
  EXPECT_EQ(scaled->operands[1]->opcode, Opcode::kBroadcast);
  EXPECT_EQ(scaled->operands[1]->operands[0]->get<Literal>(), Literal::Scalar(ElementType::kF32, 0.5));
  EXPECT_EQ(picked->get<Indexing>(), (Indexing{.window_dimensions = {1},
                                               .collapsed_dimensions = {0},
                                               .start_dimensions = {0},
                                               .index_vector_dimension = 1,
                                               .slice_sizes = {1, 2}}));
}

TEST_P(ImportTest, TruncatedBytecodeIsAnError) {
  ASSERT_FALSE(bytecode_.empty());
  for (size_t size = 0; size < bytecode_.size(); ++size) {
    EXPECT_EQ(ImportStableHlo(bytecode_.substr(0, size)).status().code(), absl::StatusCode::kInvalidArgument)
        << size;
  }
}

TEST_P(ImportTest, ThreadsImportAtOnce) {
  const std::string expected = ToText(ImportStableHlo(bytecode_).value());
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int round = 0; round < 50; ++round) {
        EXPECT_EQ(ToText(ImportStableHlo(bytecode_).value()), expected);
      }
    });
  }
}

// A changed byte may make another valid program, but most are noticed, and none may crash.
TEST(DamageTest, EachChangedByteGivesAModuleOrAnError) {
  std::vector<std::string> paths = {"xla/translate/rare_1.15.0.mlirbc"};
  for (const auto& file : std::filesystem::directory_iterator("xla/translate/testdata/jax")) {
    paths.push_back(file.path());
  }
  int imported = 0, refused = 0;
  for (const std::string& path : paths) {
    const std::string bytecode = ReadFile(path).value();
    ASSERT_EQ(ImportStableHlo(bytecode).status(), absl::OkStatus()) << path;
    for (size_t i = 0; i < bytecode.size(); ++i) {
      std::string changed = bytecode;
      changed[i] = static_cast<char>(changed[i] ^ 1 << i % 8);
      ++(ImportStableHlo(changed).ok() ? imported : refused);
    }
  }
  EXPECT_GT(imported, 0);
  EXPECT_GT(refused, imported);
}

}  // namespace
}  // namespace kiln
