dlc_library(DLCSupport
  Dim.cpp
  DimArithmetic.cpp
  DimProofs.cpp
  DimSyntax.cpp
  Locations.cpp)
