"""Finding columns by name: exactly first, then whatever the letter case and spacing."""

from collections import defaultdict
from collections.abc import Sequence

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import fold, quoted


def find_columns(wanted: Sequence[str], present: Sequence[object]) -> list[int]:
    """The position in `present` of each wanted name. One column never serves two names."""
    exact = defaultdict(list)
    for position, name in enumerate(present):
        exact[str(name)].append(position)
    found = {name: exact[name] for name in wanted if name in exact}
    spare = {name: positions for name, positions in exact.items() if name not in found}
    pending = [name for name in dict.fromkeys(wanted) if name not in found]
    # Spaces go before case, so that " b " finds "b" although "B" is there too.
    for form in (str.strip, fold) if pending else ():
        alike = defaultdict(list)
        for name in spare:
            alike[form(name)].append(name)
        for name in pending:
            if name not in found and form(name) in alike:
                found[name] = [at for match in alike.pop(form(name)) for at in spare.pop(match)]
    if missing := [name for name in pending if name not in found]:
        raise FewriskError(_absence(missing, list(spare)))
    for name, positions in found.items():
        if len(positions) > 1:
            matches = listing([str(present[position]) for position in positions])
            raise FewriskError(
                f"the name {quoted(name)} fits several columns ({matches}); rename all but one"
            )
    return [found[name][0] for name in wanted]


def listing(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def _absence(missing: list[str], spare: list[str]) -> str:
    from difflib import get_close_matches  # Only a failure should pay for this import.

    message = f"no column named {listing(missing)}"
    candidates = {fold(name)[:100]: name for name in spare}
    for name in missing[:8]:
        if near := get_close_matches(fold(name)[:100], candidates, n=1, cutoff=0.7):
            return f"{message}; is {quoted(name)} the column {quoted(candidates[near[0]])}?"
    return f"{message}; the other columns are {listing(spare)}" if spare else message
