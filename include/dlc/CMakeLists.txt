dlc_dialect(Dialect/Graph/IR Graph graph)
dlc_dialect(Dialect/Kernel/IR Kernel kernel)
dlc_dialect(Dialect/Program/IR Program program)

dlc_passes(Dialect/Graph/Transforms Graph)
dlc_passes(Conversion Conversion)
dlc_passes(Dialect/Kernel/Transforms Kernel)
dlc_passes(Dialect/Program/Transforms Program)
dlc_passes(Target/CPU CPU)
