"""The header of a stored file: the name of its format, and the version."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fpdframe.core.errors import InputError


class Format(NamedTuple):
    """A stored format, at the newest version that this release knows."""

    name: str
    version: int

    def header(self) -> dict[str, Any]:
        """What a new file begins with."""
        return {"format": self.name, "version": self.version}

    def version_of(self, header: Mapping[str, Any]) -> int:
        """A file's version. Another format is a ``ValueError``, and a newer version is refused."""
        if header["format"] != self.name:
            raise ValueError("it has another format")
        if (version := int(header["version"])) > self.version:
            raise InputError(
                f"The file has version {version}, and this fpdframe reads up to "
                f"version {self.version}. Upgrade fpdframe."
            )
        return version
