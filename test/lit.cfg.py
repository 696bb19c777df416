"""Configures lit. The build tree's lit.site.cfg.py supplies the paths."""

# ruff: noqa: F821
import os

import lit.formats

config.name = "dlc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".dl", ".mlir", ".onnxtxt", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = config.build_dir
config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, os.environ["PATH"]])
config.environment["LD_LIBRARY_PATH"] = os.path.join(config.build_dir, "libcuda")
config.environment["DLC_VERIFY_IR"] = "1"
config.substitutions.append(("%python", config.python))
