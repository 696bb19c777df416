dlc_library(DLCSym
  IR/SymDialect.cpp
  LINK DLCSupport)
