"""The file in which a sweep keeps its finished runs.

It is JSON Lines. The first line gives the format, its version, the job's identity and the names of
the parameters; each other line is ``{"parameters": {...}, "result": {...}}``. Lines are only ever
appended, so a kill can spoil the last one at most, and that run is then made again.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from fpdframe.core.errors import InputError
from fpdframe.core.files import PathLike, check_output, write_text

FORMAT, VERSION = "fpdframe sweep", 1


class Journal:
    """The journal of a sweep's output, open for adding. Without the output it starts afresh."""

    def __init__(self, output: PathLike, identity: str, parameters: Sequence[str]) -> None:
        self._output = check_output(output)
        self._path = check_output(f"{self._output}.journal")
        self._header = {
            "format": FORMAT,
            "version": VERSION,
            "identity": identity,
            "parameters": sorted(parameters),
        }
        #: The result of each finished run, by the JSON text of its parameters.
        self.finished: dict[str, dict[str, Any]] = {}

    def __enter__(self) -> Self:
        if self._output.exists() and self._path.exists():
            whole = self._read(self._path)
        else:
            whole = json.dumps(self._header) + "\n"
        write_text(self._path, whole)
        self._stream = self._path.open("a", encoding="utf-8", newline="\n")
        return self

    def __exit__(self, *exception: object) -> None:
        self._stream.close()

    def add(self, results: Mapping[str, Mapping[str, Any]]) -> None:
        """Keep finished runs."""
        self._stream.writelines(
            f'{{"parameters": {key}, "result": {json.dumps(result)}}}\n'
            for key, result in results.items()
        )
        self._stream.flush()

    def _read(self, path: Path) -> str:
        """Take up the finished runs, and give the text without an unfinished last line."""
        afresh = f"Write to another file, or delete {self._output} to start afresh."
        try:
            text = path.read_text(encoding="utf-8")
            text = text[: text.rfind("\n") + 1]
            header, *runs = map(json.loads, text.splitlines())
            version = int(header["version"])
            for run in runs if header == self._header else ():
                self.finished[json.dumps(run["parameters"], sort_keys=True)] = dict(run["result"])
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}). {afresh}") from error
        if version > VERSION:
            raise InputError(f"{path} has version {version}. Upgrade fpdframe to resume it.")
        if header != self._header:
            raise InputError(
                f"{self._output} holds a sweep of another job, or of other inputs or parameters "
                f"(identity {header.get('identity')!r}). {afresh}"
            )
        return text
