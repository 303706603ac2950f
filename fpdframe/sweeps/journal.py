"""The file in which a sweep keeps its finished runs.

It is JSON Lines. The first line gives the format, its version, the job's identity and the names of
the parameters; each other line is ``{"parameters": {...}, "result": {...}}``. Lines are only ever
appended, so a kill can spoil the last one at most, and that run is then made again.
"""

import itertools
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from fpdframe.core.errors import InputError, located
from fpdframe.core.files import PathLike, check_output, naming, write_text
from fpdframe.core.formats import Format

FORMAT = Format("fpdframe sweep", 3)


class Journal:
    """The journal of a sweep's output, open for adding. Without the output it starts afresh."""

    def __init__(self, output: PathLike, identity: Callable[[int], str], names: list[str]) -> None:
        self._output = check_output(output)
        self._path = check_output(f"{self._output}.journal")
        self._afresh = f"Write to another file, or delete {self._output} to start afresh."
        #: The result of each finished run, by the JSON text of its parameters.
        self.finished: dict[str, dict[str, Any]] = {}
        #: A journal goes on in the version that it began in, whose digests it holds.
        self.version = FORMAT.version
        stored, self._text = (
            self._read() if self._output.exists() and self._path.exists() else ({}, "")
        )
        job = {"identity": identity(self.version), "parameters": sorted(names)}
        if stored and any(stored.get(key) != value for key, value in job.items()):
            raise InputError(
                f"{self._output} holds a sweep of another job, or of other inputs or parameters "
                f"(identity {stored.get('identity')!r}). {self._afresh}"
            )
        self._text = self._text or json.dumps(FORMAT.header() | job) + "\n"

    def set_aside(self) -> Path:
        """Move the output and its journal to a free name, which is returned, and start afresh."""
        for number in itertools.count(1):
            kept = self._output.with_stem(f"{self._output.stem}.old-{number}")
            if not (kept.exists() or (journal := Path(f"{kept}.journal")).exists()):
                break
        self._path.rename(journal)  # first, since a journal without its output is overwritten
        self._output.rename(kept)
        self.finished, self._text = {}, self._text[: self._text.index("\n") + 1]
        return kept

    def __enter__(self) -> Self:
        write_text(self._path, self._text)
        self._stream = self._path.open("a", encoding="utf-8", newline="\n")
        return self

    def __exit__(self, *exception: object) -> None:
        with naming(self._path):
            self._stream.close()

    def add(self, results: Mapping[str, Mapping[str, Any]]) -> None:
        """Keep finished runs."""
        with naming(self._path):
            self._stream.writelines(
                f'{{"parameters": {key}, "result": {json.dumps(result)}}}\n'
                for key, result in results.items()
            )
            self._stream.flush()

    def _read(self) -> tuple[dict[str, Any], str]:
        """Take up the finished runs; give the header, and the text without an unfinished line."""
        try:
            text = self._path.read_text(encoding="utf-8")
            text = text[: text.rfind("\n") + 1]
            header, *runs = map(json.loads, text.splitlines())
            with located(self._path):
                self.version = FORMAT.version_of(header)
            for run in runs:
                self.finished[json.dumps(run["parameters"], sort_keys=True)] = dict(run["result"])
        except InputError:
            raise
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{self._path} is damaged ({error}). {self._afresh}") from error
        return header, text
