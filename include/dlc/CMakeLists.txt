dlc_dialect(Dialect/Graph/IR Graph graph)
