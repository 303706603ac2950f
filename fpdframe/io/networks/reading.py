"""Choosing the reader of a network file."""

from pathlib import Path

from fpdframe.core.errors import InputError, located
from fpdframe.core.files import PathLike
from fpdframe.io.networks import hugin, xdsl, xmlbif
from fpdframe.io.networks.markup import FORMATS, parse_xml
from fpdframe.io.networks.parts import read_bytes
from fpdframe.networks import DecisionNetwork

_XML_READERS = {"bif": xmlbif.read_nodes, "smile": xdsl.read_nodes}
_OTHER_FORMATS = {
    ".dne": "Netica", ".dnet": "Netica", ".neta": "Netica", ".hkb": "Hugin's binary kind",
    ".bif": "the older, plain BIF", ".dsl": "GeNIe's older DSL", ".dsc": "MSBN", ".uai": "UAI",
}  # fmt: skip


def read_network(path: PathLike) -> DecisionNetwork:
    """Read a decision network from an XMLBIF, GeNIe XDSL or Hugin file.

    A name that ends in ``.net`` means Hugin. Any other file is XML, and its root element tells
    the format.

    Raises:
        InputError: If the file is malformed, holds a kind of node that is not supported, or does
            not describe a valid network. The message names the file and the node or line.
    """
    with located(path):
        content = read_bytes(Path(path))
        if Path(path).suffix.lower() == ".net":
            return DecisionNetwork(hugin.read_nodes(content))
        other = _OTHER_FORMATS.get(Path(path).suffix.lower())
        if other and b"<" not in content[:8]:
            raise InputError(f"This is a file of {other}, which is not read. {FORMATS}")
        root = parse_xml(content)
        if root.tag not in _XML_READERS:
            raise InputError(f"The root element is <{root.tag}>, not <BIF> or <smile>. {FORMATS}")
        return DecisionNetwork(_XML_READERS[root.tag](root))
