dlc_library(DLCSupport
  Dim.cpp
  DimArithmetic.cpp
  DimProofs.cpp
  DimSyntax.cpp
  ElementTypes.cpp
  InputFiles.cpp
  Locations.cpp
  OutputFiles.cpp
  SafetensorsMetadata.cpp
  # For its drafts, and its reader of safetensors.
  LINK DLCRuntime)
