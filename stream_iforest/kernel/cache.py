"""The disk cache of compiled kernels.

numba's own cache watches only a kernel's own file, and fails at import where it cannot write.
This one has a file for each kernel, signature and kind of processor. The file starts with a hash
of the kernel's fingerprint and the compiled code, so a stale or damaged one is compiled again.
"""

import functools
import hashlib
import logging
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from stream_iforest.atomic import write_atomically
from stream_iforest.errors import UserError
from stream_iforest.kernel.fingerprint import fingerprint

log = logging.getLogger(__name__)

_TOOLCHAIN = f"{sys.version} {numba.__version__} {llvmlite.__version__} {np.__version__}".encode()
_HASH_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):  # type: ignore[misc]
    """The cache of one kernel, with the methods that numba's dispatcher calls."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel for these argument types, or None if no current one is stored."""
        _check_processor()
        # Not `context.refresh()`, which imports all that compiling needs, and scipy.linalg too.
        rtsys.initialize(context)
        for path in self._paths(signature):
            try:
                stored = path.read_bytes()
            except OSError:
                continue
            code = stored[_HASH_BYTES:]
            if stored[:_HASH_BYTES] == self._hash(signature, code):
                return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store a compiled kernel in the first folder that can be written, if there is one."""
        if compiled.library.has_dynamic_globals:
            name = self._dispatcher.__name__
            log.warning("%s holds an address or a large global array, so it is not cached", name)
            return
        code = dumps(_reduced(compiled))
        for path in self._paths(signature):
            with suppress(OSError, UserError):
                path.parent.mkdir(0o755, parents=True, exist_ok=True)
                write_atomically(path, self._hash(signature, code) + code)
                return
        _warn_once()

    def _hash(self, signature: Any, code: bytes) -> bytes:
        return hashlib.sha256(_TOOLCHAIN + fingerprint(self._dispatcher, signature) + code).digest()

    def _paths(self, signature: Any) -> list[Path]:
        function = self._dispatcher.py_func
        source = Path(function.__code__.co_filename)
        processor = self._dispatcher.targetctx.codegen().magic_tuple()
        variant = f"{source} {signature} {processor} {sys.implementation.cache_tag}"
        digest = hashlib.sha256(variant.encode(errors="replace")).hexdigest()
        name = f"{source.stem}.{function.__name__}.{digest:.16}.nbc"
        return [folder / name for folder in _folders(source)]


def _reduced(compiled: Any) -> tuple[Any, ...]:
    """What numba would store, less two parts that cost each start time and memory.

    The bitcode is for linking into other kernels, which compile their callees anew, so only its
    list of symbols is needed. The environments of unused functions would import their modules.
    """
    (name, kind, (machine_code, _)), *parts, environments = compiled._reduce()
    symbols = f'@"{compiled.fndesc.llvm_cpython_wrapper_name}" = global i8 0'
    library = name, kind, (machine_code, llvmlite.binding.parse_assembly(symbols).as_bitcode())
    text = compiled.library.get_llvm_str()
    return library, *parts, tuple(each for each in environments if text.count(each.env_name) > 1)


def _folders(source: Path) -> list[Path]:
    """Where the kernels of a source file are kept, in order of preference.

    A cached kernel is executable code, so the shared temporary folder is never among them.
    """
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "stream-iforest")]
    folders = source.parent / "__pycache__", Path(user_cache_dir("stream-iforest", False))
    return [folder for folder in folders if folder.is_absolute()]  # `~` stays without a home


@functools.cache
def _check_processor() -> None:
    """The image names its processor's features. Without one of them, a kernel would crash."""
    asked = [each[1:] for each in (numba.config.CPU_FEATURES or "").split(",") if each[:1] == "+"]
    if lacking := [
        each for each in asked if not llvmlite.binding.get_host_cpu_features().get(each)
    ]:
        raise UserError(
            f"this processor lacks {', '.join(lacking)}, which NUMBA_CPU_FEATURES asks for;"
            " set NUMBA_CPU_NAME=generic and an empty NUMBA_CPU_FEATURES"
        )


@functools.cache
def _warn_once() -> None:
    log.warning(
        "compiled kernels cannot be saved, so each start compiles them again;"
        " set NUMBA_CACHE_DIR to a folder that only this user can write"
    )
