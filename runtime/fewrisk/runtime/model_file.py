"""An exported ONNX file, opened only after it has proved itself whole and correct."""

import base64
import hashlib
import json
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewrisk.runtime.engine import open_session
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath, read_limited
from fewrisk.runtime.metadata import check_metadata

FORMAT = 2
METADATA_KEY = "fewrisk"
CHECKSUM_KEY = "fewrisk_sha256"
CHECKSUM_LENGTH = 64
MAX_FILE_BYTES = 64 * 2**20
# Far above the rounding that separates CPUs, far below any difference that matters to a patient.
SELF_TEST_TOLERANCE = 1e-4

Tensors = Mapping[str, NDArray[np.float32]]
Run = Callable[[list[str], Tensors], Sequence[NDArray[np.float32]]]
_USES = {
    "features": "feature vectors (use Scorer)",
    "fhr": "raw FHR windows (use Monitor)",
    "vitals": "vital signs (use VitalsMonitor)",
}


class ModelFile:
    """A session, its metadata, and the synthetic inputs and outputs that it must reproduce."""

    def __init__(
        self, content: bytes, name: str = "the model", *, kind: str | None = None, threads: int = 1
    ) -> None:
        self.name = name
        self.content = content
        self.checksum = _checked_digest(content, name)
        try:
            self.session = open_session(content, threads=threads)
            text = self.session.get_modelmeta().custom_metadata_map[METADATA_KEY]
            self.metadata: dict[str, Any] = json.loads(text)
            _check_version(self.metadata["format"], name)
            self.kind: str = self.metadata["kind"]
            if kind not in (None, self.kind):
                raise FewriskError(f"{name} takes {_USES[self.kind]}")
            check_metadata(self.metadata)
            known = self.metadata.pop("known_answers")
            self.known_inputs = _unpack(known["inputs"])
            self.known_outputs = _unpack(known["outputs"])
            self.self_test()
        except FewriskError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower base class.
            cause = " ".join(str(error).split())[:200]
            raise FewriskError(
                f"{name} cannot be loaded ({cause}); upgrade fewrisk or export it again"
            ) from error

    @classmethod
    def open(cls, path: StrPath, *, kind: str | None = None, threads: int = 1) -> ModelFile:
        content = read_limited(path, MAX_FILE_BYTES)
        return cls(content, str(Path(path)), kind=kind, threads=threads)

    def self_test(self, run: Run | None = None) -> None:
        """Score the known inputs here and now, and refuse the model if an answer differs.

        To test another runtime, pass `run`: from the outputs' names and the inputs to the outputs.
        """
        names, run = list(self.known_outputs), run or self.session.run
        # onnxruntime plans its memory during the first call, and later calls take another path.
        run(names, self.known_inputs)
        answers = run(names, self.known_inputs)
        for answer, expected in zip(answers, self.known_outputs.values(), strict=True):
            allowed = SELF_TEST_TOLERANCE * (1 + np.abs(expected))
            same = (np.abs(answer - expected) <= allowed) | (np.isnan(answer) & np.isnan(expected))
            if not same.all():
                raise FewriskError(
                    f"{self.name} fails its self-test on this machine; do not score with it"
                )


def pack(tensors: Tensors) -> dict[str, Any]:
    """Tensors as JSON: little-endian float32, deflated, in base 64. JSON itself has no NaN."""
    return {
        name: {
            "shape": list(tensor.shape),
            "data": base64.b64encode(zlib.compress(tensor.astype("<f4").tobytes())).decode(),
        }
        for name, tensor in tensors.items()
    }


def _unpack(packed: dict[str, Any]) -> dict[str, NDArray[np.float32]]:
    tensors = {}
    for name, entry in packed.items():
        size = min(max(4 * math.prod(map(int, entry["shape"])), 4), MAX_FILE_BYTES)
        data = zlib.decompressobj().decompress(base64.b64decode(entry["data"]), size)
        tensors[name] = np.frombuffer(data, "<f4").reshape(entry["shape"]).astype(np.float32)
    return tensors


def _checked_digest(content: bytes, name: str) -> str:
    """The file's last 64 bytes, which must be the SHA-256 of all before them."""
    body, digest = memoryview(content)[:-CHECKSUM_LENGTH], content[-CHECKSUM_LENGTH:]
    if hashlib.sha256(body).hexdigest().encode() == digest:
        return digest.decode()
    if content.startswith(b"PK"):
        raise FewriskError(f"{name} is not an exported model; run `fewrisk export` on it first")
    if b"fewrisk" not in content[:CHECKSUM_LENGTH] and CHECKSUM_KEY.encode() not in content:
        raise FewriskError(f"{name} is not a model exported by fewrisk")
    raise FewriskError(f"{name} is damaged or cut short (its checksum differs); copy it again")


def _check_version(version: int, name: str) -> None:
    if version not in range(1, FORMAT + 1):
        raise FewriskError(
            f"{name} has format version {version}, but this fewrisk reads up to {FORMAT}; "
            "upgrade fewrisk"
        )
