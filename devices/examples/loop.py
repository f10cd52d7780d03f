"""A host in Python, with the base install: one JSON object a line in, one score a line out.

    python loop.py model.onnx

It takes up a new model when the file is replaced, unless that model fails its checks.
"""

import json
import sys
from pathlib import Path

from fewrisk.runtime import FewriskError, Scorer


def version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def replacement(path: Path, current: Scorer) -> Scorer:
    try:
        new = Scorer(path)  # This checks the checksum and the known answers.
        if not set(new.schema.names) <= set(current.schema.names):
            raise FewriskError("the new one takes columns that the old one did not")
    except (FewriskError, OSError) as error:
        print(f"keeping the old model: {error}", file=sys.stderr)
        return current
    return new


def main(path: Path) -> None:
    loaded, scorer = version(path), Scorer(path)
    for line in sys.stdin:
        if (latest := version(path)) != loaded:
            loaded, scorer = latest, replacement(path, scorer)
        try:
            score = scorer.score(json.loads(line))
        except ValueError as error:
            print(f"unusable line: {error}", file=sys.stderr)
            print("unsure nan", scorer.file.checksum[:8], flush=True)
            continue
        # Act on the decision. The risk is NaN when the input is unusable.
        print(score.decision, f"{score.risk:.7f}", scorer.file.checksum[:8], flush=True)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except (FewriskError, OSError) as refusal:
        sys.exit(str(refusal))
