"""Wording that several commands print."""

from collections.abc import Mapping


def operating_point(threshold: float, held_out: Mapping[str, float]) -> str:
    return (
        f"risk over {threshold:.3g}: sensitivity {held_out['sensitivity']:.0%}, "
        f"PPV {held_out['ppv']:.1%}, alert rate {100 * held_out['alert_rate']:.1f} per 100"
    )


def printable(text: str) -> str:
    """Text from a user's file, without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
