"""The file that holds an agent's state.

It is a NumPy ``.npz`` archive with no pickled member. ``header`` holds UTF-8 JSON with the format's
name and version, the labels, the learner's class, the step count and the generator's state. The
other members are the arrays of the learner and the planner.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fpdframe.core.errors import FpdError, InputError, listing
from fpdframe.core.files import PathLike, atomic_write
from fpdframe.core.formats import Format

FORMAT = Format("fpdframe agent", 1)

_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


class Saved(NamedTuple):
    """An agent's state."""

    steps: int
    random: np.random.Generator
    arrays: Mapping[str, Any]


def write(path: PathLike, identity: Mapping[str, Any], saved: Saved) -> None:
    """Write a state. ``identity`` says what agent it belongs to."""
    state = {"steps": saved.steps, "generator": saved.random.bit_generator.state}
    header = _json({**FORMAT.header(), **identity, **state})
    with atomic_write(path) as stream:
        np.savez_compressed(stream, header=np.frombuffer(header.encode(), np.uint8), **saved.arrays)


def read(path: PathLike, identity: Mapping[str, Any]) -> Saved:
    """Read a state, and refuse one that belongs to another kind of agent."""
    with Path(path).open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
        header = json.loads(archive["header"].tobytes())
        FORMAT.version_of(header)
        arrays = {name: archive[name] for name in archive.files if name != "header"}
    for key, mine in json.loads(_json(identity)).items():
        if header[key] != mine:
            raise InputError(
                f"It was saved with the {key} {_shown(header[key])}, but this agent has "
                f"{_shown(mine)}. Load it into an agent with the same {key}."
            )
    state = header["generator"]
    bits = getattr(np.random, _GENERATORS[_GENERATORS.index(state["bit_generator"])])()
    bits.state = state
    return Saved(int(header["steps"]), np.random.Generator(bits), arrays)


@contextmanager
def damage_reported() -> Iterator[None]:
    """Turn whatever a damaged file raises into one clear error."""
    try:
        yield
    except (FpdError, FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError),
        *(LookupError, TypeError, ValueError, RuntimeError),
    ) as error:
        raise InputError(
            f"This is not a saved agent, or it is truncated or damaged ({error}). "
            "Use an earlier copy."
        ) from error


def _json(value: Any) -> str:
    return json.dumps(value, default=lambda item: getattr(item, "tolist", item.__str__)())


def _shown(value: Any) -> str:
    return f"[{listing(value)}] ({len(value)} in all)" if isinstance(value, list) else repr(value)
