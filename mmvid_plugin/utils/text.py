"""Small helpers for messages."""


def counted(number: int, plural: str) -> str:
    """The number with its noun: "1 box", "2,500 boxes"."""
    singular = plural.removesuffix("es" if plural.endswith("xes") else "s")
    return f"{number:,} {singular if number == 1 else plural}"
