// Packages a hand-written program, and runs it through the loader.

#include "dlc/Driver/Library.h"
#include "TemporaryFolder.h"
#include "dlc/Loader/Loader.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

#include <gmock/gmock.h>

using namespace dlc;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// y[i] = x[i] + a weight. The kernel's conversions become calls of the
/// runtime's.
static constexpr char addWeight[] = R"(
  @dlc_arena_count = constant i64 0
  @dlc_frame_words = constant i64 0
  @dlc_messages = constant i8 0
  @message = private constant [9 x i8] c"too long\00"
  declare ptr @dlc_rt_weights(ptr)
  declare ptr @dlc_rt_input(ptr, i64)
  declare i64 @dlc_rt_input_dim(ptr, i64, i64)
  declare void @dlc_rt_declare_output(ptr, i64, ptr)
  declare ptr @dlc_rt_output(ptr, i64)
  declare void @dlc_rt_launch(ptr, ptr, ptr, i64, i64, i64, i64, i64)
  declare void @dlc_rt_fail(ptr, ptr, i64, i64)

  define internal void @add(ptr %call, i64 %begin, i64 %end, ptr %scratch) {
  entry:
    %x = call ptr @dlc_rt_input(ptr %call, i64 0)
    %y = call ptr @dlc_rt_output(ptr %call, i64 0)
    %weights = call ptr @dlc_rt_weights(ptr %call)
    %place = getelementptr i8, ptr %weights, i64 128
    %weight = load float, ptr %place
    br label %loop
  loop:
    %i = phi i64 [%begin, %entry], [%next, %loop]
    %from = getelementptr float, ptr %x, i64 %i
    %to = getelementptr float, ptr %y, i64 %i
    %value = load float, ptr %from
    %sum = fadd float %value, %weight
    store float %sum, ptr %to
    %next = add i64 %i, 1
    %more = icmp slt i64 %next, %end
    br i1 %more, label %loop, label %done
  done:
    ret void
  }

  define void @dlc_prepare(ptr %call) {
    ret void
  }

  define void @dlc_program(ptr %call) {
    %shape = alloca i64
    %n = call i64 @dlc_rt_input_dim(ptr %call, i64 0, i64 0)
    %long = icmp sgt i64 %n, 4
    br i1 %long, label %fail, label %run
  fail:
    call void @dlc_rt_fail(ptr %call, ptr @message, i64 %n, i64 4)
    br label %run
  run:
    store i64 %n, ptr %shape
    call void @dlc_rt_declare_output(ptr %call, i64 0, ptr %shape)
    call void @dlc_rt_launch(ptr %call, ptr @add, ptr %call, i64 %n,
                             i64 1000000, i64 0, i64 0, i64 0)
    ret void
  })";

namespace {
struct LibraryTest : testing::Test {
  CompiledProgram makeProgram(float weight) {
    mlir::Type f32 = mlir::Float32Type::get(&types);
    auto getBytes = [=] {
      return ArrayRef(reinterpret_cast<const char *>(&weight), sizeof(weight));
    };
    return {{{"main", {{"x", f32, {"n"}}}, {{"y", f32, {"n"}}}}},
            {{"add", {"node"}}},
            {{128, sizeof(weight), getBytes}},
            {host}};
  }

  /// Returns the error's message, if there is one.
  std::string write(CompiledProgram program, const std::string &file) {
    auto generate = [&]() -> llvm::Expected<std::vector<std::string>> {
      llvm::LLVMContext context;
      llvm::SMDiagnostic diagnostic;
      auto code = llvm::parseAssemblyString(source, diagnostic, context);
      code->setTargetTriple(host.triple);
      return std::vector{host.emit(*code, llvm::CodeGenFileType::ObjectFile)};
    };
    return llvm::toString(
        writeLibrary(std::move(program), generate, "m", folder / file));
  }

  std::shared_ptr<const loader::Library> load(float weight) {
    EXPECT_EQ(write(makeProgram(weight), "m.so"), "");
    return loader::Library::load(folder / "m.so");
  }

  TemporaryFolder folder;
  mlir::MLIRContext types;
  Host host{llvm::Triple("x86_64-unknown-linux-gnu"), "x86-64", {"sse3"}};
  std::string source = addWeight;
  float x[5] = {1, 2, 3, 4, 5};
  dlc_input input = {x, DLC_FLOAT32, 1, {3}};
};
} // namespace

static std::span<const float> getValues(const dlc_output &output) {
  return {static_cast<const float *>(output.data), output.bytes / 4};
}

TEST_F(LibraryTest, RunsAndStaysUsableAfterErrors) {
  loader::Context model(load(10), {.threads = 2});
  auto failsWith = [&](dlc_input x, dlc_output y, const char *message) {
    EXPECT_THAT([&] { model.run({&x, 1}, {&y, 1}); },
                ThrowsMessage<loader::Error>(HasSubstr(message)));
    EXPECT_THAT(getValues(model.run({&input, 1})[0]), ElementsAre(11, 12, 13));
  };
  float y[2];
  failsWith({x, DLC_FLOAT32, 1, {5}}, {}, "too long (5 vs 4)");
  failsWith({x, DLC_INT64, 1, {1}}, {}, "'x' has type int64");
  failsWith({x, DLC_FLOAT32, 99}, {}, "'x' has rank 99");
  failsWith({x, DLC_FLOAT32, 1, {-1}}, {}, "'x' has negative size");
  failsWith({x, DLC_FLOAT32, 1, {INT64_MAX}}, {}, "input 'x' overflows");
  failsWith({nullptr, DLC_FLOAT32, 1, {1}}, {}, "'x' has null data");
  failsWith(input, {y, sizeof(y)}, "'y' needs 12 bytes");
  failsWith(input, {x + 2, 12}, "'x' overlaps the memory of output 'y'");
}

TEST_F(LibraryTest, ReusesAnOutputThatTheContextFilledIn) {
  loader::Context model(load(10));
  dlc_output output = {};
  for (int64_t size : {0, 1, 4}) {
    input.shape[0] = size;
    model.run({&input, 1}, {&output, 1});
    EXPECT_EQ(output.shape[0], size);
  }
  EXPECT_THAT(getValues(output), ElementsAre(11, 12, 13, 14));
}

TEST_F(LibraryTest, ProfilesOnlyTheRunsBetweenStartAndStop) {
  loader::Context model(load(10));
  model.run({&input, 1});
  model.startProfile();
  model.run({&input, 1});
  dlc_output output = {};
  model.inferShapes({&input, 1}, {&output, 1});
  EXPECT_EQ(output.bytes, 12U);
  EXPECT_EQ(output.data, nullptr);
  std::span<const dlc_launch_time> times = model.stopProfile();
  model.run({&input, 1});
  ASSERT_EQ(times.size(), 1U);
  EXPECT_STREQ(times[0].kernel, "add");
  EXPECT_EQ(times[0].calls, 1);
  EXPECT_GT(times[0].nanoseconds, 0);
}

TEST_F(LibraryTest, LoadsTheNewCodeAfterRecompiling) {
  loader::Context before(load(10)), after(load(20));
  EXPECT_THAT(getValues(before.run({&input, 1})[0]), ElementsAre(11, 12, 13));
  EXPECT_THAT(getValues(after.run({&input, 1})[0]), ElementsAre(21, 22, 23));
}

TEST_F(LibraryTest, WritesTheSameBytesAgain) {
  for (std::string extension : {".so", ".a", ".o"}) {
    ASSERT_EQ(write(makeProgram(1), "a" + extension), "");
    ASSERT_EQ(write(makeProgram(1), "b" + extension), "");
    EXPECT_TRUE(folder.read("a" + extension) == folder.read("b" + extension));
  }
}

TEST_F(LibraryTest, MovesTheWeightsForCodeThatOutgrowsItsGap) {
  source += "@large = constant [3000000 x i8] zeroinitializer";
  CompiledProgram program = makeProgram(10);
  program.weights.push_back(program.weights.front());
  program.weights.back().offset = 9 << 20;
  ASSERT_EQ(write(program, "m.so"), "");
  loader::Context model(loader::Library::load(folder / "m.so"), {});
  EXPECT_THAT(getValues(model.run({&input, 1})[0]), ElementsAre(11, 12, 13));
}

TEST_F(LibraryTest, KeepsTheEarlierFileWhenLinkingFails) {
  folder.write("m.so", "earlier");
  source += "declare void @missing()\n@used = constant ptr @missing";
  EXPECT_THAT(write(makeProgram(1), "m.so"), HasSubstr("missing"));
  EXPECT_EQ(folder.read("m.so"), "earlier");
  EXPECT_EQ(
      std::ranges::distance(std::filesystem::directory_iterator(folder.path)),
      1);
}

TEST_F(LibraryTest, RefusesNewerAndDamagedLibraries) {
  ASSERT_EQ(write(makeProgram(1), "m.so"), "");
  std::string whole = folder.read("m.so");
  auto refuses = [&](const std::string &bytes, const char *message) {
    folder.write("bad.so", bytes);
    EXPECT_THAT([&] { loader::Library::load(folder / "bad.so"); },
                ThrowsMessage<loader::Error>(HasSubstr(message)));
  };
  refuses("", "not a .so or .o file compiled by dlc");
  refuses(whole.substr(0, whole.size() / 2), "truncated");
  refuses(whole.substr(0, whole.size() - 1), "truncated");

  std::string changed = whole;
  char *start = &changed[changed.find(manifest::ManifestIdentifier()) - 4];
  flatbuffers::GetMutableRoot<flatbuffers::Table>(start)->SetField(
      manifest::Manifest::VT_FORMAT_VERSION, manifest::formatVersion + 1);
  refuses(changed, "compiled by a newer dlc");
  start[3] = 1;
  refuses(changed, "damaged");
}

TEST(LibraryName, IsAlwaysAnIdentifier) {
  auto derive = [](const char *path) {
    return llvm::cantFail(chooseLibraryName("", path));
  };
  EXPECT_EQ(derive("out/res-net.v2.so"), "res_net_v2");
  EXPECT_EQ(derive("3d.a"), "model_3d");
  EXPECT_EQ(derive("dlc_rt.o"), "model_dlc_rt");
  for (const char *name : {"a b", "1", "../x", "dlc"})
    EXPECT_THAT(llvm::toString(chooseLibraryName(name, "m.so").takeError()),
                HasSubstr("C identifier"));
}
