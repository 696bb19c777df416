"""Runs clang-tidy on the project's sources, but not on those that have passed before.

A pass is remembered under a hash of the file's command and of every file that the
compiler read for it, so the build must be up to date.
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"

# These ask for a node's parents, and finding those for all of MLIR's headers makes a file take six
# times as long. On such files they run only with --thorough.
SLOW_CHECKS = [
    "bugprone-bool-pointer-implicit-conversion",
    "bugprone-inc-dec-in-conditions",
    "bugprone-infinite-loop",
    "bugprone-integer-division",
    "bugprone-multiple-statement-macro",
    "bugprone-not-null-terminated-result",
    "bugprone-return-const-ref-from-parameter",
    "bugprone-sizeof-container",
    "bugprone-standalone-empty",
    "bugprone-std-namespace-modification",
    "bugprone-suspicious-stringview-data-usage",
    "bugprone-swapped-arguments",
    "bugprone-terminating-continue",
    "bugprone-throw-keyword-missing",
    "bugprone-undelegated-constructor",
    "bugprone-unhandled-exception-at-new",
    "bugprone-unused-raii",
    "bugprone-use-after-move",
    "misc-redundant-expression",
    "performance-for-range-copy",
    "performance-move-const-arg",
    "performance-unnecessary-copy-initialization",
    "readability-container-size-empty",
    "readability-misleading-indentation",
]


def main(build: Path, is_thorough: bool) -> int:
    passed = build / "tidy"
    passed.mkdir(exist_ok=True)
    dependencies = read_dependencies(build)
    settings = output_of(TIDY, "--version") + (ROOT / ".clang-tidy").read_text()
    tracked = output_of("git", "ls-files", "-co", "--exclude-standard").splitlines()
    sources = {ROOT / name for name in tracked}

    def check(entry: dict[str, str]) -> bool:
        inputs = dependencies[build / entry["output"]]
        skips = "-include-pch" in entry["command"] and not is_thorough
        checks = "--checks=" + ",".join(f"-{name}" for name in SLOW_CHECKS if skips)
        key = "\n".join([settings, checks, entry["command"], *map(hash_file, inputs)])
        record = passed / hashlib.sha256(key.encode()).hexdigest()
        if record.exists():
            return True
        result = subprocess.run(
            [TIDY, "-p", build, "--quiet", checks, entry["file"]], capture_output=True, text=True
        )
        if result.returncode == 0:
            record.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if Path(entry["file"]) in sources]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if results and all(results) else 1


def read_dependencies(build: Path) -> dict[Path, list[Path]]:
    """Maps each object file to what it was compiled from, as Ninja recorded it."""
    dependencies = {}
    for block in output_of("ninja", "-C", str(build), "-t", "deps").strip().split("\n\n"):
        heading, *lines = block.splitlines()
        target = build / heading.partition(": #deps")[0]
        dependencies[target] = [build / line.strip() for line in lines]
    return dependencies


@functools.cache
def hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def output_of(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), "--thorough" in sys.argv))
