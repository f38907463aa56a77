"""Conversion between a ModelBundle and plain data. The bundle's Structs are the model file's schema.

Their stored keys, types, tags and defaults are the format, and tests/persistence/test_format_2.py pins them.
"""

from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from lcmodels.arrays import Array
from lcmodels.training.bundle import ModelBundle

type Document = dict[str, Any]
type StoredArray = tuple[Literal["<f4", "<f8", "<i4", "<i8", "<u8"], list[int], bytes]  # dtype, shape, data


def encode_bundle(bundle: ModelBundle) -> bytes:
    """Return bundle as MessagePack. Raise TypeError or ValueError if it holds anything outside the schema."""
    validated = convert_to_bundle(msgspec.to_builtins(bundle, builtin_types=[bytes], enc_hook=encode_array))
    return msgspec.msgpack.encode(validated, enc_hook=encode_array)


def convert_to_bundle(document: Document) -> ModelBundle:
    """Convert plain data to a bundle. Raise ValueError for a wrong type, or a missing or unknown key."""
    bundle = msgspec.convert(document, ModelBundle, dec_hook=lambda _, stored: decode_array(stored))
    _reject_unknown_keys(document, bundle)
    return bundle


def encode_array(value: object) -> Any:
    """Return a NumPy array as (dtype, shape, data), and a NumPy scalar as a Python one."""
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"A model file cannot hold a {type(value).__name__}")
    return value.dtype.str, value.shape, value.tobytes()


def decode_array(stored: object) -> Array:
    """Return the read-only array for (dtype, shape, data). Raise ValueError for a dtype outside StoredArray's."""
    dtype, shape, data = msgspec.convert(stored, StoredArray)
    return np.frombuffer(data, dtype).reshape(shape)


def _reject_unknown_keys(stored: Any, decoded: object) -> None:
    """Raise ValueError if decoding dropped a key of stored, at any depth, whether or not its Struct forbids that."""
    if isinstance(decoded, Struct):
        attribute_names = dict(zip(decoded.__struct_encode_fields__, decoded.__struct_fields__, strict=True))
        for key in stored.keys() - {decoded.__struct_config__.tag_field}:
            if key not in attribute_names:
                raise ValueError(f"unknown field `{key}` in {type(decoded).__name__}")
            _reject_unknown_keys(stored[key], getattr(decoded, attribute_names[key]))
    elif isinstance(decoded, dict):
        _reject_unknown_keys(list(stored.values()), list(decoded.values()))
    elif isinstance(decoded, list | tuple):
        for stored_item, item in zip(stored, decoded, strict=True):
            if isinstance(stored_item, dict | list | tuple):
                _reject_unknown_keys(stored_item, item)
