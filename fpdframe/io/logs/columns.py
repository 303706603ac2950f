"""What the user says of a log's columns, and their cells as numbers or labels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fpdframe.core.arrays import Array, Mask, check_count
from fpdframe.core.attributes import Attribute, as_labels
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.io.tables.cells import (
    NO_VALUE,
    NOT_AVAILABLE,
    SPLIT,
    TEXT,
    Cells,
    first,
    matches,
    spread,
)
from fpdframe.io.tables.labels import match_labels, read_labels
from fpdframe.io.tables.numerals import read_numbers, without_unit
from fpdframe.io.tables.times import Times

#: For each column's name, a mapping with its keys, such as ``edges``; or just names.
Columns: TypeAlias = Mapping[str, Mapping[str, Any]] | Sequence[str]

_SHARED = ["fill", "combine", "missing"]
_CHOICES = {
    "from_time": ("hour", "weekday", "month"),
    "combine": ("sum", "mean", "last"),
    "stamp": ("start", "end"),
}
#: Home automation writes these for a device that is off the air.
OFF_AIR = "|unavailable|unknown"
_VECTOR = r"\[[-+\d.e,\s]+[\s,][-+\d.e]+\s*\]|\([-+\d.e,\s]+,[-+\d.e\s]+\)"
#: What loggers write for "no reading": nines, the ends of 16 or 32 bits in any unit, and some
#: sensors' own.
_CODE = re.compile(r"-99(\.9+)?|-?9{3,}(\.9+)?|-127|-?[67]999|-?[\d.]+e\+\d\d")
_BITS = re.compile(r"3276[78]|6553[456]|214748364[78]|429496729[56]")
#: With fewer distinct numbers than this, a column may hold settings, which can lie anywhere.
_MEASURED = 20
#: The bulk of a column's distinct numbers lacks this share at each end, and its middle this one.
_TAIL, _SIDE = 0.02, 0.1
#: A number is far off if the gap to it is this many times the span of the others.
_APART = 3
#: A small number in more than this share of the rows is "off", and no failure.
_RARE = 0.02


class Declared(NamedTuple):
    """A column's role, and the keys that it was given."""

    role: str
    name: str
    #: Its attribute, unless that depends on the values in the log.
    attribute: Attribute | None = None
    lags: int = 0
    from_time: str | None = None
    fill: Any = None
    combine: str | None = None
    missing: Sequence[object] = ()
    #: Whether the user has said what is missing from it, so that nothing need be asked.
    is_settled: bool = False
    #: Of an amount, if the user has said: whether it is a running total, and whether its row is
    #: at the start or the end of the time that it covers.
    cumulative: bool | None = None
    stamp: str | None = None

    @property
    def key(self) -> str:
        """Its key in the table."""
        return f"column {self.name}"


class Values(NamedTuple):
    """Numbers with NaN for a missing one, or positions among labels with −1."""

    data: NDArray[Any]
    labels: tuple[Any, ...] | None = None

    @property
    def known(self) -> Mask:
        """Marks the values that are not missing."""
        return ~np.isnan(self.data) if self.labels is None else self.data >= 0

    def take(self, rows: NDArray[Any] | slice) -> "Values":
        """The values at some positions, and a missing one at −1."""
        if isinstance(rows, slice):
            return self._replace(data=self.data[rows])
        return self._replace(data=spread(rows, self.data, np.nan if self.labels is None else -1))

    def filled(self, fill: Any) -> "Values":
        """With a number or a label in place of each missing value."""
        if self.labels is None:
            return Values(np.where(self.known, self.data, fill))
        labels = self.labels if fill in self.labels else (*self.labels, fill)
        return Values(np.where(self.known, self.data, np.int32(labels.index(fill))), labels)


def declare(role: str, columns: Columns, missing: Sequence[object] | None) -> list[Declared]:
    """Check what is said of the states, the context, the actions or the amounts."""
    section = role + "s" * (role != "context")
    if not isinstance(columns, Mapping):
        columns = {name: {} for name in as_labels(columns)}  # type: ignore[misc]
    if not columns and role in ("state", "action"):
        raise InputError(f"{section} must name at least one column of the log.")
    with located(section):
        return [_declared(role, str(name), keys, missing) for name, keys in columns.items()]


def _declared(role: str, name: str, keys: Any, missing: Sequence[object] | None) -> Declared:
    if not isinstance(keys, Mapping):
        raise InputError(
            f"{name} is given as {keys!r}. Write {name} = {{ edges = [...] }} for bins, "
            f"or {name} = {{}} for the column's own values."
        )
    known = (["cumulative", "stamp"] if role == "amount" else ["edges", "labels", "lags"]) + _SHARED
    for key, value in keys.items():
        if key not in known and (key, role) != ("from_time", "context"):
            raise unknown(f"key of {name}", key, known + ["from_time"] * (role == "context"))
        if key in ("edges", "labels") and (
            type(value) in (str, dict) or not isinstance(value, Iterable)
        ):
            raise InputError(f"The {key} of {name} must be a list, but are {value!r}.")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise unknown(f"{key} of {name}", value, _CHOICES[key])
    if type(keys.get("cumulative", False)) is not bool:
        raise InputError(f"cumulative must be true or false, but is {keys['cumulative']!r}.")
    if keys.get("cumulative") and ("combine" in keys or keys.get("fill", "previous") != "previous"):
        raise InputError(
            f'{name} is cumulative, so it takes no combine, and no fill but "previous".'
        )
    if (keys.get("stamp"), keys.get("combine")) == ("end", "mean"):
        raise InputError(f'A mean holds each {name} from its row on, so it takes no stamp = "end".')
    check_count(f"The lags of {name}", keys.get("lags", 0), at_least=0)
    if "from_time" in keys and len(keys) > 1:
        raise InputError(f"{name} comes from the time, so it takes no other key.")
    part = Attribute(name, keys["labels"]) if "labels" in keys else None
    if "edges" in keys:
        part = Attribute.binned(name, keys["edges"], keys.get("labels"))
    elif part and keys.get("combine", "last") != "last":
        raise InputError(f'{name} has labels, which cannot be added up. Use combine = "last".')
    own = {key: value for key, value in keys.items() if key not in ("edges", "labels")}
    if own.get("fill", "previous") != "previous" and part and not part.edges:
        own["fill"] = part.labels[part.index(own["fill"])]
    marks = own["missing"] = as_labels(keys.get("missing", () if missing is None else missing))
    is_settled = "missing" in keys or (missing is not None and (not marks or "" in marks))
    return Declared(role, name, part, is_settled=is_settled, **own)


def cast(cells: Cells, column: Declared, absent: str = NOT_AVAILABLE) -> Values:
    """A column as it was declared, or as its cells suggest. ``absent`` labels are asked about."""
    cells, part = cells.without(column.missing), column.attribute
    if part is not None and part.edges is None:
        return Values(match_labels(cells, part.labels), part.labels)
    is_added = column.role == "amount" or column.combine in ("sum", "mean")
    if part or is_added or (cells.values.dtype.kind == "f" and column.role != "episode"):
        values = Values(read_numbers(cells))
    else:
        values = _by_text(cells, column, absent + OFF_AIR * (column.role == "action"))
    is_numeric = values.labels is None or all(type(x) in (int, float) for x in values.labels)
    if is_numeric and not column.is_settled and column.role != "episode":
        _refuse_code(cells, values, column.role != "amount")
    if is_numeric and column.fill not in (None, "previous"):
        if type(column.fill) not in (int, float):
            raise InputError(f'{column.name} holds numbers, so fill must be one, or "previous".')
        return Values(read_numbers(cells)) if values.labels is not None else values
    return values


def is_continuous(distinct: Any, rows: int) -> bool:
    """Whether so many different fractions are readings, and not a few settings."""
    return bool(distinct > min(50, max(10, rows // 2)))


def _by_text(cells: Cells, column: Declared, absent: str) -> Values:
    codes, labels = read_labels(cells)
    if not labels or not isinstance(labels[0], str):
        is_read = float in map(type, labels[:1]) and column.role != "episode"
        return Values(read_numbers(cells)) if is_read else Values(codes, labels)
    texts = pd.Series(labels, dtype=TEXT)
    said = texts[~matches(texts, NO_VALUE)].reset_index(drop=True)
    bare, is_absent = without_unit(said), matches(texts, absent)
    fractions = np.count_nonzero(matches(bare, r"-?\d+[.,]\d+"))
    # Letters that touch their digits, as in 2a, are more often a name than a unit.
    has_unit = bare is not said and not matches(said, r".*\d[a-zA-Z]+").any()
    is_measured = is_continuous(fractions, len(codes)) and 2 * fractions > len(said)
    if column.role != "episode" and (has_unit or is_measured):
        return Values(read_numbers(cells))
    if is_absent.any() and str not in map(type, (rest := read_labels(cells, absent))[1][:1]):
        return Values(*rest)
    if is_absent.any() and not column.is_settled:
        word = labels[first(is_absent)]
        keep = "set missing = []" if column.role == "episode" else "list the column's labels"
        ask = f'which often means no value. If so, set missing = ["{word}"]; if not, {keep}.'
        cells.refuse(is_absent & (texts == word).to_numpy(bool), ask, codes)
    if column.role != "episode":
        _refuse_stray_label(cells, codes, texts)
    return Values(codes, labels)


def _refuse_stray_label(cells: Cells, codes: NDArray[Any], texts: pd.Series) -> None:
    """On beside on would split one value in two, and a row of units would turn numbers to text."""
    folded = texts.str.normalize("NFKC").str.lower().str.rstrip(".\0")
    listed = "list the column's values under labels."
    if (twins := folded.duplicated().to_numpy()).any():
        pair = np.flatnonzero(folded == folded[first(twins)])[:2]
        rare, usual = sorted(pair, key=lambda code: np.count_nonzero(codes == code))
        elsewhere = (
            f"and elsewhere {texts[usual]!r}. Spell it one way; or, if they differ, {listed}"
        )
        cells.refuse(codes == rare, elsewhere)
    if len(texts) > max(10, len(codes) / 2):  # a few such labels may be the squares of a board
        cells.refuse(matches(texts, _VECTOR), f"which is several numbers. {SPLIT}", codes)
    words = np.flatnonzero(~matches(texts, rf"-?[\d.,]+|{NO_VALUE}")).tolist()
    if len(codes) >= 10 and words == [codes[0]] and codes[0] not in codes[1:]:
        units = (
            f"and all below it are numbers. If this row holds units, remove it; if not, {listed}"
        )
        raise cells.error(0, units)


def _refuse_code(cells: Cells, values: Values, is_measured: bool) -> None:
    """Ask about numbers that may stand for no reading.

    An extreme is a code if it is spelt like one, and lies further off than the others span. So is
    a measurement of any spelling that lies much further off; an amount that does may be a prize.
    """
    numbers: Array = values.data if values.labels is None else np.array(values.labels, float)
    ends = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)
    codes = [end for end in ends if _is_spelt_as_code(end)]
    if codes and len(rest := numbers[~np.isin(numbers, codes) & ~np.isnan(numbers)]):
        low, high = rest.min(), rest.max()
        codes = [x for x in codes if max(low - x, x - high) > high - low or x < 0 <= low]
        codes *= bool(high > low)
    if is_measured and not codes:
        codes = _far_off(numbers)
    for code in codes:
        rows = numbers == code if values.labels is None else spread(values.data, numbers == code)
        low, high = np.nanmin(rest := numbers[~np.isin(numbers, codes)]), np.nanmax(rest)
        if not (0 <= code < low and rows.mean() > _RARE):
            listed = ", ".join(f"{x:.12g}" for x in codes)
            keep = "give the column missing = []" + " under amounts" * (not is_measured)
            cells.refuse(
                rows,
                f"far from the rest, at {low:g} to {high:g}. If it means no reading, set "
                f"missing = [{listed}]; if it is real, {keep}.",
            )


def _is_spelt_as_code(number: float) -> bool:
    text = f"{number:.12g}"
    return bool(_CODE.fullmatch(text) or _BITS.fullmatch(re.sub(r"[-.]", "", text)))


def _far_off(numbers: Array) -> list[float]:
    """The distinct numbers beyond a wide gap, at either end.

    A heavy tail has wide gaps of its own, so the more the others outspan their middle, the wider
    the gap must be.
    """
    sample = np.unique(numbers[:: len(numbers) // 10_000 + 1])
    if len(sample := sample[np.isfinite(sample)]) < _MEASURED:
        return []
    skipped = max(int(_TAIL * len(sample)), 2)
    low, high = sample[skipped], sample[-1 - skipped]
    middle = np.ptp(np.quantile(sample, [_SIDE, 1 - _SIDE]))
    tails = np.unique(numbers[(numbers <= low) | (numbers >= high)])
    found: list[float] = []
    for outward, origin in (tails[tails <= low][::-1], high), (tails[tails >= high], low):
        spans = abs(outward[:-1] - origin)
        is_wide = abs(np.diff(outward)) > spans * np.maximum(_APART, 2 * spans / middle)
        found += outward[first(is_wide) + 1 :].tolist() if is_wide.any() else []
    return found


def from_time(times: Times | None, column: Declared) -> Values:
    """The hours from 0, weekdays from 0 for Monday, or months from 1, on the wall's clock."""
    kinds = ["instant", "local"] + ["clock"] * (column.from_time == "hour")
    if times is None or times.kind not in kinds:
        remedy = {
            None: 'Name their column, as in time = "timestamp".',
            "clock": "Name the column of dates as time, and that of times as time_of_day.",
            "number": 'If the times are seconds since 1970, set time_format = "%s" and timezone.',
        }[times and times.kind]
        raise InputError(f"{column.name} needs dates and times. {remedy}")
    wall = pd.DatetimeIndex(np.where(times.known, times.values + times.offsets, 0).view("M8[us]"))
    codes, labels = getattr(wall, str(column.from_time)).where(times.known).factorize(sort=True)
    return Values(codes.astype(np.int8), tuple(map(int, labels)))
