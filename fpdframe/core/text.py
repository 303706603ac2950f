"""Users' text, made safe to show."""

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it can only be shown."""
    return text.translate(_CONTROLS)
