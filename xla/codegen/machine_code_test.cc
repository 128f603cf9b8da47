#include "xla/codegen/machine_code.h"

#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"
#include "xla/codegen/gpu_targets.h"
#include "xla/codegen/testing/accuracy.h"

namespace kiln {
namespace {

using enum ElementType;
using testing::HasSubstr;
using testing::Not;

std::string Compile(const char* text, CodeForm form) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic error;
  const std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(text, error, context);
  return module ? EmitMachineCode(*module, CappedTarget(""), form).value() : error.getMessage().str();
}

constexpr char kProductAndSum[] = R"(
  define <16 x float> @f(<16 x float> %a, <16 x float> %b) {
    %product = fmul <16 x float> %a, %b
    %sum = fadd <16 x float> %product, %b
    ret <16 x float> %sum
  })";

TEST(MachineCodeTest, UsesFullVectorsAndDoesNotContract) {
  const std::string assembly = Compile(kProductAndSum, CodeForm::kAssembly);
  EXPECT_THAT(assembly, HasSubstr("mulps"));
  EXPECT_EQ(assembly.find("%zmm") != std::string::npos, CappedTarget("").vector_bytes == 64);
}

TEST(MachineCodeTest, ObjectsHaveNoUnwindTables) {
  const std::string object = Compile(kProductAndSum, CodeForm::kObject);
  EXPECT_THAT(object, testing::StartsWith("\177ELF"));
  EXPECT_THAT(object, Not(HasSubstr(".eh_frame")));
}

TEST(MachineCodeTest, SmallLoopsKeepArraysInRegisters) {
  EXPECT_THAT(Compile(R"(
    define float @f(float %x, i64 %count) "kiln-small-loops" {
    entry:
      %state = alloca [2 x float]
      store float %x, ptr %state
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      %old = load float, ptr %state
      %new = fmul float %old, %x
      store float %new, ptr %state
      %next = add i64 %i, 1
      %more = icmp slt i64 %next, %count
      br i1 %more, label %loop, label %done
    done:
      ret float %new
    })",
                      CodeForm::kAssembly),
              testing::AllOf(HasSubstr("mulss"), Not(HasSubstr("%rsp"))));
}

TEST(MachineCodeTest, ObjectsDependNeitherOnEarlierModulesNorOnThreads) {
  const auto compile_all = [] {
    std::vector<std::string> objects;
    for (const MathFunction& function : MathFunctions(kF32)) {
      objects.push_back(CompileElementLoop(CappedTarget(""), 16, function.On(kF32), CodeForm::kObject));
    }
    return objects;
  };
  const std::vector<std::string> expected = compile_all();
  std::vector<std::jthread> threads;
  for (int i = 0; i < 3; ++i) threads.emplace_back([&] { EXPECT_TRUE(compile_all() == expected); });
}

TEST(MachineCodeTest, PtxCallsNoLibrary) {
  std::vector<ElementOperation> operations = {{Opcode::kAdd, {kF8E4M3FN, kF8E4M3FN}, kF8E4M3FN},
                                              {Opcode::kMaximum, {kF16, kF16}, kF16},
                                              {Opcode::kConvert, {kBF16}, kS64}};
  for (const ElementType type : {kF32, kF64, kC64}) {
    for (const MathFunction& function : MathFunctions(type)) operations.push_back(function.On(type));
  }
  for (const ElementOperation& operation : operations) {
    const std::string ptx = CompileElementLoop(PtxTarget("sm_90a"), 1, operation, CodeForm::kAssembly);
    EXPECT_THAT(ptx, HasSubstr(".target sm_90a"));
    EXPECT_THAT(ptx, Not(HasSubstr(".extern")));
  }
}

}  // namespace
}  // namespace kiln
