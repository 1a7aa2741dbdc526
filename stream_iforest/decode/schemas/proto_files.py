"""Protobuf schemas to descriptors, by the `protoc` that grpcio-tools brings."""

import base64
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.type import date_pb2

from stream_iforest.errors import UserError

# A registry lists no reference to these, nor to Google's own types.
_CONFLUENT = Path(__file__).with_name("protos")
_GOOGLE_TYPES = Path(date_pb2.__file__).parent
_NOISE = re.compile(r"warning|^W\d{4} ", re.IGNORECASE)
_ROOT = "registered-schema.proto"


def compile_local(path: Path) -> Any:
    """A .proto file, whose imports lie beside or above it, or a descriptor set."""
    if path.suffix.lower() != ".proto":
        return _last_file(path.read_bytes())
    path = path.absolute()
    return _compile(path.name, [f"--proto_path={folder}" for folder in path.parents])


def compile_registered(text: str, references: dict[str, str]) -> Any:
    """Each schema is .proto text or, as Confluent's clients register it, a descriptor in base64."""
    with tempfile.TemporaryDirectory() as name:
        folder, compiled = Path(name).resolve(), FileDescriptorSet()
        for file, schema in {**references, _ROOT: text}.items():
            try:
                descriptor = FileDescriptorProto.FromString(base64.b64decode(schema, validate=True))
                descriptor.name = file
                compiled.file.append(descriptor)
            except (ValueError, DecodeError):
                _write(folder, file, schema)
        (folder / "set").write_bytes(compiled.SerializeToString())
        return _compile(_ROOT, [f"--proto_path={folder}", f"--descriptor_set_in={folder / 'set'}"])


def _write(folder: Path, name: str, text: str) -> None:
    path = (folder / name).resolve()
    if not path.is_relative_to(folder):
        raise UserError("it has a reference whose name is not a relative path")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _compile(name: str, options: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        options += [f"--proto_path={_CONFLUENT}", f"--proto_path=google/type={_GOOGLE_TYPES}"]
        options += ["--include_imports", f"--descriptor_set_out={out}", name]
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=folder)
        if done.returncode:
            errors = [line for line in done.stderr.splitlines() if not _NOISE.search(line)]
            raise UserError(f"not a Protobuf schema: {' '.join(errors[:1])}")
        return _last_file(out.read_bytes())


def _last_file(descriptors: bytes) -> Any:
    pool = DescriptorPool()
    try:
        files = FileDescriptorSet.FromString(descriptors).file
        return [pool.AddSerializedFile(file.SerializeToString()) for file in files][-1]
    except (DecodeError, TypeError, IndexError):
        raise UserError("neither a .proto file nor a descriptor set with its imports") from None
