"""Parsing XML safely."""

import io
from collections.abc import Collection
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from fpdframe.core.errors import InputError, LimitError
from fpdframe.io.networks.parts import check_nesting

FORMATS = "The formats are XMLBIF, GeNIe XDSL and, in a file named *.net, Hugin."


def parse_xml(content: bytes) -> Element:
    """The root element, with tags and attribute names in lower case, and no namespace."""
    depth = 0
    try:
        for event, element in iterparse(io.BytesIO(content), events=("start", "end")):
            if event == "start":
                depth += 1
                check_nesting(depth)
            else:
                depth -= 1
                element.tag = element.tag.rpartition("}")[2].lower()
                element.attrib = {key.lower(): value for key, value in element.items()}
    except DefusedXmlException as error:
        raise InputError("The file declares XML entities. Write their text out.") from error
    except LimitError:
        raise
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(
            f"This is not valid XML in the encoding that it declares: {error}. {FORMATS}"
        ) from error
    root: Element = element
    return root


def texts(element: Element, tag: str) -> list[str]:
    """The text of each child with this tag."""
    return ["".join(child.itertext()).strip() for child in element.findall(tag)]


def only_text(element: Element, tag: str, owner: str) -> str:
    """The text of the one child with this tag."""
    found = texts(element, tag)
    if len(found) != 1:
        raise InputError(f"{owner} must have one <{tag}> element, but has {len(found)}.")
    return found[0]


def check_children(element: Element, known: Collection[str], owner: str) -> None:
    """Refuse a child that might change the meaning of its parent."""
    for child in element:
        if child.tag not in known:
            raise InputError(
                f"{owner} holds a <{child.tag}> element, which is not supported. "
                f"It may hold: {', '.join(known)}."
            )
