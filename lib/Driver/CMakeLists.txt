add_subdirectory(Packaging)

dlc_library(DLCPipeline Pipeline.cpp
  LINK DLCGraphToKernel DLCKernelTransforms DLCProgramToLLVM
       DLCGraphQuantization DLCGraphTraining DLCGraphTransforms DLCProgramTransforms
       DLCTargetCPU DLCTargetCUDA)

dlc_library(DLCCompiler CodeGeneration.cpp Compiler.cpp Describe.cpp ModelFolder.cpp
                        Phases.cpp Units.cpp
  LINK DLCLanguage DLCONNXExport DLCONNXImport DLCPackaging DLCPipeline)
