"""The model file: a zip of a JSON manifest and the bundle in MessagePack. Loading one executes no stored code."""

import hashlib
import io
import zipfile
import zlib
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import msgspec
import numpy as np
from msgspec import Struct

from lcmodels.evaluation.splits import SplitMethod
from lcmodels.exceptions import InputError
from lcmodels.io.atomic import open_atomic
from lcmodels.io.tabular.limits import GB, MAX_MODEL_BYTES
from lcmodels.models.registry import MODEL_SPECS
from lcmodels.persistence.codec import Document, convert_to_bundle, encode_bundle
from lcmodels.resources import ARTIFACTS_DIRECTORY, __version__
from lcmodels.training.bundle import ModelBundle
lazy from lcmodels.persistence.format_1 import migrate_bundle

FORMAT_VERSION = 2
SUFFIX = ".lcm"
STARTER_NAME = "Starter"
STARTER_PATH = ARTIFACTS_DIRECTORY / f"starter{SUFFIX}"
_MANIFEST_MEMBER = "manifest.json"
_BUNDLE_MEMBER = "run.msgpack"
_MAX_MANIFEST_BYTES = 2**20
_PROBE_TOLERANCE = 1e-4
_PICKLE_MAGIC = b"\x80"
_ZIP_MAGIC = b"PK"


class _VersionHeader(Struct):
    """The one manifest key that every format version has."""

    format: int


class Manifest(_VersionHeader):
    """The metadata that lists a model file without decoding its bundle."""

    written_by: str
    sha256: str  # Of the encoded bundle.
    recipe: str
    models: list[str]
    files: list[str]
    trained_on: str
    simulated: bool


def save_model(bundle: ModelBundle, path: str | Path, overwrite: bool = False) -> None:
    """Write bundle, a result of `train`, to path atomically. An existing file is replaced only with overwrite."""
    if not isinstance(bundle, ModelBundle):
        raise InputError(
            "Only a model from lcmodels.train can be saved. Your own estimator could only be stored as a pickle, "
            "which runs code when it is opened, and model files hold none."
        )
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or pass overwrite=True.")
    with open_atomic(Path(path)) as file:
        file.write(serialize_model(bundle))
    bundle.file_name = get_model_name(Path(path))


def load_model(path: str | Path = STARTER_PATH) -> ModelBundle:
    """Read and validate the model file at path: by default, the starter."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Check the name and the directory.")
    with Path(path).open("rb") as file:
        bundle = read_model(file, Path(path).name)
    bundle.file_name = get_model_name(Path(path))
    return bundle


def get_model_name(path: Path) -> str:
    """Return the display name of the model file at path."""
    return STARTER_NAME if path == STARTER_PATH else unquote(path.stem)


def serialize_model(bundle: ModelBundle) -> bytes:
    """Return the content of bundle's model file, and set bundle.checksum."""
    _check_no_leak(bundle)
    encoded_bundle = encode_bundle(bundle)
    bundle.checksum = hashlib.sha256(encoded_bundle).hexdigest()
    manifest = Manifest(
        format=FORMAT_VERSION,
        written_by=f"lcmodels {__version__}",
        sha256=bundle.checksum,
        recipe=bundle.settings.recipe,
        models=bundle.model_names,
        files=bundle.evaluation.files,
        trained_on=_describe_training_loans(bundle),
        simulated=bundle.evaluation.simulated,
    )
    members = {_MANIFEST_MEMBER: msgspec.json.format(msgspec.json.encode(manifest)), _BUNDLE_MEMBER: encoded_bundle}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member_name, content in members.items():
            archive.writestr(zipfile.ZipInfo(member_name), content, zipfile.ZIP_DEFLATED, compresslevel=3)
    return buffer.getvalue()


def read_model(file: IO[bytes], file_name: str) -> ModelBundle:
    """Read and validate a model file of any format version. file_name is for error messages."""
    manifest = read_manifest(file, file_name)
    content = _read_member(file, file_name, _BUNDLE_MEMBER, MAX_MODEL_BYTES)
    if hashlib.sha256(content).hexdigest() != manifest.sha256:
        raise _make_damage_error(file_name, "its content does not match its checksum")
    try:
        document = msgspec.msgpack.decode(content, type=dict)
        if manifest.format == 1:
            migrate_bundle(document)
        _add_split_method(document)
        bundle = convert_to_bundle(document)
        _validate_bundle(bundle)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, msgspec.DecodeError) as error:
        raise _make_damage_error(file_name, str(error)[:120]) from error
    bundle.checksum = manifest.sha256
    return bundle


def read_manifest(file: IO[bytes], file_name: str) -> Manifest:
    """Read only a model file's manifest. file_name is for error messages."""
    content = _read_member(file, file_name, _MANIFEST_MEMBER, _MAX_MANIFEST_BYTES)
    try:
        if (version := msgspec.json.decode(content, type=_VersionHeader).format) > FORMAT_VERSION:
            raise InputError(f"{file_name} has format {version}, from a newer lcmodels. Upgrade lcmodels to open it.")
        return msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _make_damage_error(file_name, "its manifest is unreadable") from error


def _read_member(file: IO[bytes], file_name: str, member_name: str, max_bytes: int) -> bytes:
    file.seek(0)
    magic = file.read(len(_ZIP_MAGIC))
    if magic.startswith(_PICKLE_MAGIC):
        raise InputError(f"{file_name} is a pickle, which could run code if opened. Use a file saved by lcmodels.")
    format_error = InputError(f"{file_name} is not an lcmodels model file. Use a {SUFFIX} file saved after training.")
    if magic != _ZIP_MAGIC:
        raise format_error
    try:
        with zipfile.ZipFile(file) as archive:
            if member_name not in archive.namelist():
                raise format_error
            member = archive.getinfo(member_name)
            if member.file_size > max_bytes:
                raise InputError(
                    f"{file_name} is past the limit of {MAX_MODEL_BYTES // GB} GB unpacked. Train smaller models."
                )
            # zipfile does not bound the output of other decompressors.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise format_error
            with archive.open(member) as stream:
                return stream.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, NotImplementedError) as error:
        raise _make_damage_error(file_name, "it is truncated or was modified") from error


def _add_split_method(document: Document) -> None:
    """Fill in split_method for files that predate it, which recorded the method only in the split's description."""
    is_random = str(document["split"]).startswith("at random")
    document.setdefault("split_method", SplitMethod.RANDOM if is_random else SplitMethod.TIME)


def _validate_bundle(bundle: ModelBundle) -> None:
    """Exercise a decoded bundle, and rescore its probe loans.

    A score that differs from the stored one means a modified file, or a library that now interprets it differently.
    """
    bundle.resolve_model_name()
    bundle.summary()
    _check_no_leak(bundle)
    for pipeline in bundle.pipelines:
        for name, model in pipeline.models.items():
            if name not in MODEL_SPECS or not model.probe_scores.size:
                raise ValueError(f"the model {name} is unknown or has no probe scores")
            if not np.allclose(pipeline.score_probes(name), model.probe_scores, _PROBE_TOLERANCE, _PROBE_TOLERANCE):
                raise ValueError(f"{name} no longer gives its probe loans their stored scores")


def _check_no_leak(bundle: ModelBundle) -> None:
    for pipeline in (*bundle.pipelines, *(refit.pipeline for refit in bundle.refits)):
        pipeline.check_no_leak()


def _describe_training_loans(bundle: ModelBundle) -> str:
    if pipeline := bundle.production_pipeline:
        return f"{pipeline.training_loan_count:,} {bundle.lender.name} loans issued {bundle.production_period}"
    return bundle.evaluation.train.description if bundle.evaluation.train else ""


def _make_damage_error(file_name: str, cause: str) -> InputError:
    return InputError(f"{file_name} is damaged: {cause}. Get a fresh copy, or train the model again.")
