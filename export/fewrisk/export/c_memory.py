"""Letting a graph's intermediates share the stack, since few are alive at once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass
class Buffer:
    kind: str  # The C type of an element. Each has a pool of its own.
    size: int
    offset: int = 0


def share(buffers: Mapping[str, Buffer], calls: Sequence[Sequence[str]]) -> Counter[str]:
    """Give each buffer its offset, and return each pool's size. `calls` lists their arguments.

    A call's inputs and outputs are alive together, so they never overlap.
    """
    last = {name: at for at, names in enumerate(calls) for name in names}
    first = {name: at for at, names in reversed(list(enumerate(calls))) for name in names}
    pools: Counter[str] = Counter()
    placed: list[str] = []
    for name in sorted(buffers, key=lambda name: -buffers[name].size):
        buffer = buffers[name]
        alive = [buffers[o] for o in placed if first[name] <= last[o] and first[o] <= last[name]]
        for other in sorted(alive, key=lambda other: other.offset):
            if other.kind == buffer.kind and other.offset < buffer.offset + buffer.size:
                buffer.offset = max(buffer.offset, other.offset + other.size)
        placed.append(name)
        pools[buffer.kind] = max(pools[buffer.kind], buffer.offset + buffer.size)
    return pools
