// A freestanding ELF object, whose one arena is laid out here.

#include "WholeProgram.h"
#include "dlc/Runtime/ElementTypes.h"
#include "dlc/Runtime/Manifest.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

static Error refuse(const Twine &cause) {
  return createStringError("--platform none " + cause);
}

static Error checkSignature(const CompiledProgram &program) {
  if (!program.variables.empty())
    return refuse(
        "keeps its weights in flash, so the model cannot train or change them");
  if (program.functions.size() > 1)
    return refuse("takes a model with one function");
  for (const TensorSignature &input : program.functions.front().inputs)
    for (const TensorSignature::Dimension &size : input.shape)
      if (const auto *name = std::get_if<std::string>(&size))
        return refuse("needs static shapes, but input '" + input.name +
                      "' has the dimension '" + *name +
                      "'; fix it, as in --dim " + *name + "=1");
  return Error::success();
}

static SmallVector<CallInst *> findCalls(WholeProgram &program,
                                         StringRef name) {
  Function *function = program->getFunction(name);
  return function ? map_to_vector(function->users(), CastTo<CallInst>)
                  : SmallVector<CallInst *>();
}

static Error checkCalls(WholeProgram &program) {
  if (!findCalls(program, "dlc_rt_random_key").empty())
    return refuse("has no random numbers");
  if (!findCalls(program, "dlc_rt_print").empty())
    return refuse("cannot print");
  return Error::success();
}

/// Gives the arena's size, in the order that runtime/lib/Bare/Run.cpp
/// describes.
static Expected<uint64_t> layOutArena(WholeProgram &program) {
  bool isStatic = findCalls(program, "dlc_rt_grow").empty();
  auto get = [&](CallInst *call, unsigned argument) -> uint64_t {
    auto *constant = dyn_cast<ConstantInt>(call->getArgOperand(argument));
    isStatic &= constant != nullptr;
    return constant ? constant->getZExtValue() : 0;
  };
  uint64_t scratch = 0;
  for (CallInst *call : findCalls(program, "dlc_rt_reserve_launch"))
    scratch = std::max(scratch, get(call, 1));
  std::map<uint64_t, uint64_t> places;
  for (CallInst *call : findCalls(program, "dlc_rt_reserve"))
    places[get(call, 1)] = std::max(places[get(call, 1)], get(call, 2));
  if (!isStatic)
    return refuse(
        "needs static shapes, but the data decides a size in this model");

  uint64_t end =
      8 * cast<ConstantInt>(
              program->getNamedGlobal("dlc_frame_words")->getInitializer())
              ->getZExtValue() +
      alignTo(scratch, 8);
  for (uint64_t &bytes : make_second_range(places))
    end += alignTo(std::exchange(bytes, end), 8);
  for (CallInst *call : findCalls(program, "dlc_rt_reserve"))
    call->setArgOperand(1, ConstantInt::get(call->getArgOperand(1)->getType(),
                                            places[get(call, 1)]));
  // Kernels may load a whole vector that starts at the last element.
  end += 16;
  if (end > INT32_MAX)
    return refuse("has 32-bit addresses, and the model needs " +
                  Twine(end >> 20) + " MiB of memory");
  return end;
}

static Error writeHeader(Job &job, uint64_t arenaBytes) {
  const manifest::Function &model =
      *manifest::GetManifest(job.manifest.data())->functions()->Get(0);
  std::string prefix = job.name.upper(), sizes;
  raw_string_ostream macros(sizes);
  macros << "#define " << prefix << "_ARENA_BYTES " << arenaBytes << '\n';
  for (auto [kind, tensors] :
       {std::pair("INPUT", model.inputs()), {"OUTPUT", model.outputs()}}) {
    macros << "#define " << prefix << '_' << kind << "_COUNT "
           << tensors->size() << '\n';
    for (auto [index, tensor] : enumerate(*tensors)) {
      auto shape = map_to_vector(*tensor->shape(),
                                 std::mem_fn(&manifest::Dimension::size));
      int64_t bytes = countTensorBytes(tensor->type(), shape.data(),
                                       static_cast<int>(shape.size()));
      if (bytes < 0)
        return refuse("needs static shapes, but the data decides that of '" +
                      tensor->name()->str() + "'");
      macros << "#define " << prefix << '_' << kind << index << "_BYTES "
             << bytes << '\n';
    }
  }
  return job.writeBeside(job.name + ".h", [&](raw_ostream &os) {
    writeBanner(job.manifest, os);
    os << sizes << '\n';
    writeUnderName(getBareHeader(), job.name, os);
  });
}

static Error write(Job &job) {
  WholeProgram program(job);
  uint64_t arenaBytes = 0;
  if (Error error = checkSignature(job.program))
    return error;
  if (Error error = program.link())
    return error;
  if (Error error = checkCalls(program))
    return error;
  if (Error error = layOutArena(program).moveInto(arenaBytes))
    return error;
  program.exportAPI();
  for (Function &function : program->functions())
    function.addFnAttr(llvm::Attribute::OptimizeForSize);
  program.optimize("default<Os>");
  if (Error error = job.deliver(program.writeObjectOrArchive()))
    return error;
  return writeHeader(job, arenaBytes);
}

const ObjectFormat packaging::bareFormat = {{".o", ".a"}, {".h"}, write};
