"""Making an ONNX file that can prove itself: metadata, known answers and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import onnx

from fewrisk.runtime.model_file import (
    CHECKSUM_KEY,
    CHECKSUM_LENGTH,
    FORMAT,
    METADATA_KEY,
    Tensors,
    pack,
)


def seal(
    model: onnx.ModelProto, metadata: Mapping[str, Any], inputs: Tensors, outputs: Tensors
) -> bytes:
    """The file's bytes. `inputs` must be synthetic, and `outputs` are their right answers."""
    known = {"inputs": pack(inputs), "outputs": pack(outputs)}
    text = json.dumps(
        {"format": FORMAT, **metadata, "known_answers": known},
        separators=(",", ":"),
        allow_nan=False,
    )
    # Protobuf writes fields in order and metadata last, so this value ends the file.
    onnx.helper.set_model_props(model, {METADATA_KEY: text, CHECKSUM_KEY: "0" * CHECKSUM_LENGTH})
    body: bytes = model.SerializeToString(deterministic=True)[:-CHECKSUM_LENGTH]
    return body + hashlib.sha256(body).hexdigest().encode()
