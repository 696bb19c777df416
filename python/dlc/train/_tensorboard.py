"""Logs for TensorBoard."""

import os
import time
import warnings
from contextlib import suppress
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event


class Log:
    """Writes at once, where tensorboardX's own thread would die of an error unseen."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.writer = EventsWriter(str(self.folder / "events"))

    def add(self, scalars: dict[str, float], step: int) -> None:
        """A log that cannot be written is given up, since the run is worth more."""
        if not self.writer:
            return
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        try:
            self.writer.write_event(
                Event(wall_time=time.time(), step=step, summary={"value": values})
            )
            self.writer.flush()
        except OSError as error:
            warnings.warn(f"{self.folder}: {error.strerror}; nothing more is logged", stacklevel=1)
            self.close()

    def close(self) -> None:
        with suppress(OSError):
            if self.writer:
                self.writer.close()
        self.writer = None
