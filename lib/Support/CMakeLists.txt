dlc_library(DLCSupport
  Dim.cpp
  DimArithmetic.cpp
  DimProofs.cpp
  DimSyntax.cpp
  ElementTypes.cpp
  InputFiles.cpp
  Locations.cpp
  OutputFiles.cpp
  Safetensors.cpp
  TrainingConfig.cpp
  LINK DLCFormats)
