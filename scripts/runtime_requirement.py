"""A provider of metadata for pyproject.toml: a wheel without the runtime requires it."""

import os
from collections.abc import Mapping
from typing import Any


def dynamic_metadata(settings: object, project: Mapping[str, Any]) -> dict[str, list[str]]:
    is_separate = bool(os.environ.get("DLC_SEPARATE_RUNTIME"))
    return {"dependencies": [f"dlc-runtime=={project['version']}"] if is_separate else []}
