"""Short ways to read one table's columns."""

from fpdframe.io.tables.header import Column
from fpdframe.io.tables.labels import read_labels
from fpdframe.io.tables.numerals import read_numbers
from fpdframe.io.tables.table import read_table


def columns(source, holds=None, keys=None, **wanted):
    """The cells of each wanted column, which is given by one name or position."""
    wanted = {key: Column([name], holds=(holds or {}).get(key)) for key, name in wanted.items()}
    return read_table(source, wanted, **keys or {}).columns


def labelled(cells):
    codes, labels = read_labels(cells)
    return [None if code < 0 else labels[code] for code in codes]


def numbers(cells, **keys):
    return read_numbers(cells, **keys).tolist()
