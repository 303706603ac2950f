"""Decision networks in files: one module a format."""

from fpdframe.io.networks.reading import read_network
from fpdframe.io.networks.xmlbif import write_xmlbif

__all__ = ["read_network", "write_xmlbif"]
