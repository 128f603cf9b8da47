// A pass and a backend that Kiln knows nothing of, added through its registries and used through its API.
#include <array>
#include <cstring>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kiln/kiln.h"
#include "xla/backends/backend.h"
#include "xla/base/status.h"
#include "xla/hlo/evaluator.h"
#include "xla/hlo/rewrite.h"
#include "xla/hlo/text.h"
#include "xla/passes/registry.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/runtime/thunk.h"

namespace kiln {
namespace {

using testing::ElementsAre;

// The pass gives a custom call a meaning.
absl::StatusOr<bool> ExpandCalls(std::string_view target, Module& module) {
  return Rewrite(module, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    const auto* call = std::get_if<CustomCall>(&instruction.attributes);
    if (call == nullptr || call->target != target) return std::nullopt;
    const Value x = instruction.operands[0];
    return Values{builder.Binary(Opcode::kMultiply, x, builder.Binary(Opcode::kMultiply, x, x))};
  });
}

absl::StatusOr<bool> ExpandCubes(Module& module) { return ExpandCalls("cube", module); }

const bool kPassRegistered =
    RegisterPass(PassPhase::kBeforeSimplifying, Lowering("expand-cubes", ExpandCubes));

// The backend makes no machine code. Its program is one call of a kernel that interprets the module's text.
int interpreted_runs = 0;

class InterpreterThunk final : public Thunk {
 public:
  explicit InterpreterThunk(Module module) : module_(std::move(module)) {}

  absl::Status Execute(void* const* buffers, RunState&) const override {
    ++interpreted_runs;
    Literals arguments;
    for (const Shape& shape : module_.entry->ParameterShapes()) {
      arguments.emplace_back(shape,
                             absl::MakeSpan(static_cast<const std::byte*>(*buffers++), shape.byte_size()));
    }
    KILN_ASSIGN_OR_RETURN(const Literals results, Evaluate(*module_.entry, arguments));
    for (const Literal& result : results) {
      std::memcpy(*buffers++, result.bytes().data(), result.bytes().size());
    }
    return absl::OkStatus();
  }

 private:
  Module module_;
};

absl::StatusOr<std::unique_ptr<Thunk>> MakeInterpreter(const KernelCall& call, Device*) {
  KILN_ASSIGN_OR_RETURN(const std::string_view text, call.Text("module"));
  KILN_ASSIGN_OR_RETURN(Module module, ParseModule(text));
  return std::make_unique<InterpreterThunk>(std::move(module));
}

class InterpreterCompilation final : public Compilation {
 public:
  explicit InterpreterCompilation(const Module& module) : module_(module) {}

  absl::StatusOr<std::string> List(Listing) override { return ToText(module_); }

  absl::StatusOr<Artifact> Finish() && override {
    const Shapes parameters = module_.entry->ParameterShapes(), results = ShapesOf(module_.entry->results);
    Artifact artifact;
    proto::Program& program = artifact.program;
    proto::Thunk& thunk = *program.add_thunks();
    *thunk.mutable_custom_call() =
        DescribeCustomCall("interpret", 4, {{"module", ToText(module_)}}, "", parameters, results);
    const auto add_buffer = [&](const Shape& shape) {
      program.add_buffers()->set_size(shape.byte_size());
      return program.mutable_buffers()->rbegin();
    };
    for (const Shape& shape : parameters) {
      thunk.add_inputs(program.buffers_size());
      add_buffer(shape)->set_parameter(program.parameters_size());
      *program.add_parameters() = ToProto(shape);
    }
    for (const Shape& shape : results) {
      thunk.add_outputs(program.buffers_size());
      add_buffer(shape)->set_result(program.results_size());
      *program.add_results() = ToProto(shape);
    }
    return artifact;
  }

 private:
  const Module& module_;
};

class InterpreterBackend final : public Backend {
 public:
  bool Serves(std::string_view target) const override { return target == "interpreter"; }
  std::string_view DescribeTargets() const override { return "interpreter"; }
  absl::StatusOr<std::unique_ptr<Compilation>> Plan(Module& module, const Options&,
                                                    const Destination&) const override {
    return std::make_unique<InterpreterCompilation>(module);
  }
};

const bool kBackendRegistered =
    RegisterBackend(std::make_unique<InterpreterBackend>()) &&
    RegisterCustomKernel("interpret", "host", {.make_thunk = MakeInterpreter}).ok();

api::Artifact Compiled(const std::string& target, std::string_view operation) {
  const std::string text = absl::StrCat("main { x = f32[3] parameter(0)  y = ", operation, " }");
  return api::Artifact::Compile(api::Module::Parse(text).value(), {{target}}).value();
}

std::array<float, 3> Apply(const api::Executable& executable) {
  std::array<float, 3> y = {};
  EXPECT_EQ(executable.Run({api::In(std::array{1.f, 2.f, 3.f})}, {api::Out(y)}), absl::OkStatus());
  return y;
}

std::array<float, 3> RunOn(const std::string& target, std::string_view operation) {
  const api::Executable executable = Compiled(target, operation).Load().value();
  EXPECT_EQ(executable.target(), target);
  return Apply(executable);
}

TEST(ExtensionTest, AnAddedPassRunsForEveryTarget) {
  for (const char* target : {"host", "emulator"}) {
    EXPECT_THAT(RunOn(target, R"(f32[3] custom-call(x), custom_call_target="cube")"), ElementsAre(1, 8, 27));
  }
}

TEST(ExtensionTest, AnAddedBackendIsATarget) {
  EXPECT_THAT(RunOn("interpreter", "negate(x)"), ElementsAre(-1, -2, -3));
  EXPECT_EQ(interpreted_runs, 1);
}

// Like a GPU library that is absent where the artifact is loaded: there, the compiler avoids it.
TEST(ExtensionTest, ACallThatTheGpuDeclinesIsCompiledAway) {
  static bool has_library = true;
  const auto check = [](const KernelCall&, Device*) -> absl::StatusOr<KernelTraits> {
    if (has_library) return KernelTraits();
    return absl::NotFoundError("libcube is missing");
  };
  ASSERT_TRUE(
      RegisterCustomKernel("library_cube", "emulator", {.check = check, .make_thunk = MakeInterpreter}).ok());
  RegisterPass(PassPhase::kBeforeSimplifying,
               Lowering(
                   "avoid-library", +[](Module& module) -> absl::StatusOr<bool> {
                     return has_library ? false : ExpandCalls("library_cube", module);
                   }));
  const api::Artifact artifact =
      Compiled("emulator", R"(f32[3] custom-call(x), custom_call_target="library_cube")");
  has_library = false;
  const api::Executable executable = artifact.Load().value();
  EXPECT_THAT(executable.warning(), testing::HasSubstr("libcube is missing"));
  EXPECT_THAT(Apply(executable), ElementsAre(1, 8, 27));
  EXPECT_EQ(executable.target(), "emulator");
}

}  // namespace
}  // namespace kiln
