#include "xla/runtime/ffi/custom_call_thunk.h"

#include <atomic>
#include <optional>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/status.h"
#include "xla/ffi/api/ffi.h"
#include "xla/runtime/ffi/api.h"
#include "xla/runtime/ffi/registry.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

namespace guest = xla::ffi;
using testing::ElementsAre;
using testing::HasSubstr;
using F32 = guest::Buffer<guest::F32>;

const XLA_FFI_Api* GuestApi() { return reinterpret_cast<const XLA_FFI_Api*>(&ffi::TheApi()); }

template <typename Binding, typename Function>
XLA_FFI_Handler* Bind(Binding binding, Function function) {
  static const auto* const handler = std::move(binding).To(function).release();
  return [](XLA_FFI_CallFrame* frame) { return handler->Call(frame); };
}

void Register(std::string_view name, XLA_FFI_Handler_Bundle bundle) {
  ASSERT_EQ(guest::Ffi::RegisterStaticHandler(GuestApi(), name, "Host", bundle), nullptr);
}

struct Counter {
  static inline guest::TypeId id = {};
  static inline int destroyed = 0;
  ~Counter() { ++destroyed; }
  int value = 0;
};

class CustomCallTest : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    static constexpr guest::TypeInfo kInfo = guest::MakeTypeInfo<Counter>();
    ASSERT_EQ(guest::Ffi::RegisterTypeId(GuestApi(), "counter", &Counter::id, &kInfo), nullptr);
  }

  absl::Status Call(std::string_view target, const ForeignDictionary& attributes = {}, int api_version = 4,
                    int times = 1) {
    proto::Thunk message;
    message.add_inputs(0);
    message.add_outputs(1);
    *message.mutable_custom_call() = DescribeCustomCall(
        target, api_version, attributes, "opaque", {{ElementType::kF32, {1, 2}}}, {{ElementType::kF32, {2}}});
    KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Thunk> thunk, MakeCustomCallThunk(message));
    RunState run{context_};
    void* const buffers[] = {operand_.data(), result_.data()};
    for (int i = 0; i < times; ++i) KILN_RETURN_IF_ERROR(thunk->Execute(buffers, run));
    return absl::OkStatus();
  }

  RunContext context_;
  std::vector<float> operand_ = {3, 4}, result_ = {0, 0};
};

TEST_F(CustomCallTest, PassesBuffersAndAttributes) {
  const auto scale = [](F32 in, guest::Result<F32> out, float factor, std::string_view label,
                        guest::Span<const int64_t> sizes, guest::Dictionary nested) {
    EXPECT_THAT(std::vector(in.dimensions().begin(), in.dimensions().end()), ElementsAre(1, 2));
    EXPECT_EQ(label, "text");
    EXPECT_THAT(std::vector(sizes.begin(), sizes.end()), ElementsAre(0, 9));
    EXPECT_TRUE(*nested.get<bool>("flag"));
    for (int i = 0; i < 2; ++i) out->typed_data()[i] = factor * in.typed_data()[i];
    return guest::Error::Success();
  };
  Register("scale", {.execute = Bind(guest::Ffi::Bind()
                                         .Arg<F32>()
                                         .Ret<F32>()
                                         .Attr<float>("factor")
                                         .Attr<std::string_view>("label")
                                         .Attr<guest::Span<const int64_t>>("sizes")
                                         .Attr<guest::Dictionary>("nested"),
                                     scale)});
  Literal sizes({ElementType::kS64, {2}});
  sizes.SetInteger(1, 9);
  EXPECT_EQ(Call("scale", {{"factor", Literal::Scalar(ElementType::kF32, 2)},
                           {"label", "text"},
                           {"nested", ForeignDictionary{{"flag", Literal::Scalar(ElementType::kPred, 1)}}},
                           {"sizes", sizes}}),
            absl::OkStatus());
  EXPECT_THAT(result_, ElementsAre(6, 8));
  EXPECT_THAT(Call("scale").ToString(), HasSubstr("Wrong number of attributes"));
  EXPECT_THAT(Call("scale", {}, 2).ToString(), HasSubstr("needs version 4"));
  EXPECT_THAT(Call("absent").ToString(), HasSubstr("No FFI handler registered for absent"));
}

TEST_F(CustomCallTest, KeepsStateAndPassesUserData) {
  const auto instantiate = []() -> guest::ErrorOr<std::unique_ptr<Counter>> {
    return std::make_unique<Counter>();
  };
  const auto count = [](F32, guest::Result<F32> out, Counter* state, Counter* step) {
    out->typed_data()[0] = state->value += step->value;
    return guest::Error::Success();
  };
  Register("count", {.instantiate = Bind(guest::Ffi::BindInstantiate(), instantiate),
                     .execute = Bind(guest::Ffi::Bind()
                                         .Arg<F32>()
                                         .Ret<F32>()
                                         .Ctx<guest::State<Counter>>()
                                         .Ctx<guest::UserData<Counter>>(),
                                     count)});
  EXPECT_THAT(Call("count").ToString(), HasSubstr("not found in execution context"));
  Counter step{5};
  context_.user_data = {{Counter::id.type_id, &step}};
  EXPECT_EQ(Call("count", {}, 4, /*times=*/3), absl::OkStatus());
  EXPECT_EQ(result_[0], 15);
  EXPECT_EQ(Counter::destroyed, 2);
}

TEST_F(CustomCallTest, WaitsForFutures) {
  const auto square = [](F32 in, guest::Result<F32> out, guest::ThreadPool pool) {
    guest::CountDownPromise promise(2);
    guest::Future future(promise);
    for (int i = 0; i < 2; ++i) {
      pool.Schedule([promise, i, value = in.typed_data()[i], results = out->typed_data()]() mutable {
        results[i] = value * value;
        promise.CountDown(value < 0 ? guest::Error::InvalidArgument("negative") : guest::Error::Success());
      });
    }
    return future;
  };
  Register("square",
           {.execute = Bind(guest::Ffi::Bind().Arg<F32>().Ret<F32>().Ctx<guest::ThreadPool>(), square)});
  EXPECT_EQ(Call("square"), absl::OkStatus());
  EXPECT_THAT(result_, ElementsAre(9, 16));
  operand_[1] = -1;
  EXPECT_EQ(Call("square"), absl::InvalidArgumentError("negative"));
}

TEST_F(CustomCallTest, CallsPlainFunctions) {
  using Function = void (*)(float*, const float**, const char*, size_t, std::optional<std::string>*);
  const Function function = [](float* out, const float** in, const char* opaque, size_t size,
                               std::optional<std::string>* failure) {
    out[0] = in[0][1];
    if (in[0][0] < 0) *failure = std::string(opaque, size);
  };
  ASSERT_TRUE(
      RegisterCustomCallTarget("plain", {.is_typed = false, .execute = reinterpret_cast<void*>(function)})
          .ok());
  EXPECT_FALSE(RegisterCustomCallTarget("plain", {.execute = &result_}).ok());
  EXPECT_EQ(Call("plain", {}, 3), absl::OkStatus());
  EXPECT_EQ(result_[0], 4);
  operand_[0] = -1;
  EXPECT_EQ(Call("plain", {}, 3), absl::InternalError("CustomCall failed: opaque"));
}

}  // namespace
}  // namespace kiln
