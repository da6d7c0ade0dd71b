"""A folder of finished cells: one JSON file each, named by the fingerprint of its call."""

import json
import os
import uuid
from functools import cache
from pathlib import Path
from typing import Any

from twinopt.runs.reads import Files
from twinopt.runs.sources import file_digest

FORMAT = 1
_BESIDE = "<project>"  # stands for the folder's parent, so that a project can move as a whole


class Store:
    """Read and write records in `folder`, which is made if need be."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._project = str(self._folder.absolute().parent)
        self._digest = cache(file_digest)

    def read(self, key: str) -> dict[str, Any] | None:
        """Return the record under `key`, or None if it is absent, damaged, foreign or stale."""
        try:
            record = json.loads((self._folder / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        match record:
            case {"format": number, "value": _, "seconds": _} if number == FORMAT:
                return record if self._unchanged(record.get("files", {})) else None
        return None

    def _unchanged(self, files: Any) -> bool:
        return isinstance(files, dict) and all(
            self._digest(path.replace(_BESIDE, self._project, 1)) == digest
            for path, digest in files.items()
        )

    def _movable(self, path: str) -> str:
        inside = path.startswith(self._project + os.sep)
        return _BESIDE + path.removeprefix(self._project) if inside else path

    def write(self, key: str, name: str, value: Any, seconds: float, files: Files) -> None:
        """Store a record whole or not at all, whenever the process is killed."""
        # What only a remote worker has cannot be checked from here.
        seen = {p: digest for p, digest in files.items() if digest is None or Path(p).exists()}
        record = {"format": FORMAT, "name": name, "seconds": seconds, "value": value}
        record["files"] = {self._movable(path): digest for path, digest in seen.items()}
        draft = self._folder / f"{uuid.uuid4().hex}.part"
        with draft.open("w", encoding="utf-8") as file:
            json.dump(record, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._folder / f"{key}.json")
