# Names all the missing system packages at once, before anything else fails on
# the first of them.

set(missing "")

# dlc_require(package file-pattern [variable]) sets the variable to the file.
macro(dlc_require package pattern)
  file(GLOB found "${DLC_SYSTEM_ROOT}${pattern}")
  if(NOT found)
    list(APPEND missing ${package})
  elseif(${ARGC} GREATER 2)
    list(GET found -1 ${ARGV2})
  endif()
endmacro()

set(DLC_SYSTEM_ROOT "" CACHE PATH "Where the system's packages are, if not under /")
set(libraries /usr/lib/x86_64-linux-gnu)
dlc_require(clang-22 /usr/lib/llvm-22/bin/clang++)
dlc_require(lld-22 /usr/lib/llvm-22/bin/ld.lld)
dlc_require(liblld-22-dev /usr/lib/llvm-22/lib/liblldELF.a)
dlc_require(llvm-22-dev /usr/lib/llvm-22/lib/libLLVMCore.a)
dlc_require(libmlir-22-dev /usr/lib/llvm-22/lib/libMLIRIR.a)
dlc_require(mlir-22-tools /usr/lib/llvm-22/bin/mlir-tblgen)
dlc_require(flatbuffers-compiler /usr/bin/flatc)
dlc_require(libflatbuffers-dev /usr/include/flatbuffers/flatbuffers.h)
dlc_require(protobuf-compiler /usr/bin/protoc)
dlc_require(libprotobuf-dev ${libraries}/libprotobuf.a Protobuf_LIBRARY)
dlc_require(libc++-22-dev /usr/lib/llvm-22/include/c++/v1 DLC_LIBCXX_HEADERS)
dlc_require(libstb-dev /usr/include/stb/stb_sprintf.h DLC_STB_SPRINTF)
dlc_require(libminizip-dev ${libraries}/libminizip.a DLC_MINIZIP)
dlc_require(libzstd-dev ${libraries}/libzstd.a DLC_ZSTD)
dlc_require(zlib1g-dev ${libraries}/libz.a DLC_ZLIB)
dlc_require(libstdc++-12-dev-arm64-cross /usr/aarch64-linux-gnu/include/c++/* DLC_ARM_CXX_HEADERS)

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR
    "Building dlc needs these packages of Debian or Ubuntu:\n"
    "  sudo apt-get install ${missing}\n"
    "scripts/bootstrap installs them, also where the distribution lacks LLVM 22.")
endif()
