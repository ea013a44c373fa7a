"""The folder or fsspec URL that holds an archive. Paths are relative to its root, and joined with "/"."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from fsspec import get_filesystem_class
from fsspec.core import split_protocol, url_to_fs
from fsspec.implementations.local import LocalFileSystem

from services.failure import Failure

_DRAFT = ".draft"
_LOCK_PATIENCE_S = 5


class Store:
    """Needs only listing, reading, writing a whole file and deleting. Others may see a file half written."""

    def __init__(self, files: Any, root: str) -> None:
        self._files = files
        self.root = root.rstrip("/")

    def parent(self) -> Self:
        return type(self)(self._files, self.root.rpartition("/")[0])

    def holds(self, other: "Store") -> bool:
        return type(self._files) is type(other._files) and f"{other.root}/".startswith(f"{self.root}/")

    def locate(self, path: str) -> str:
        return f"{self.root}/{path}".rstrip("/")

    def sizes(self, folder: str) -> dict[str, int | None]:
        """Its entries by name, with the size where listing tells it for free."""
        try:
            entries = _call(self._files.ls, self.locate(folder), detail=True)
        except FileNotFoundError:
            return {}
        listed = {entry["name"].rstrip("/"): entry["size"] for entry in entries}
        return {path.rpartition("/")[2]: size for path, size in listed.items() if path != self.locate(folder)}

    def names(self, folder: str) -> list[str]:
        return sorted(self.sizes(folder))

    def size(self, path: str) -> int:
        return int(_call(self._files.size, self.locate(path)))

    def read(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        return bytes(_call(self._files.cat_file, self.locate(path), start=start, end=end))

    def write(self, path: str, content: bytes) -> None:
        _call(self._files.makedirs, self.locate(path).rpartition("/")[0], exist_ok=True)
        _call(self._files.pipe_file, self.locate(path), content)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            _call(self._files.rm_file, self.locate(path))

    def tidy(self, folder: str) -> None:
        """Remove what unfinished writes left in the folder, and then it and its parents as far as they are empty."""

    @contextmanager
    def locked(self, folder: str) -> Iterator[None]:
        """Keeps out others who ask for the same folder, where the store is able to."""
        yield


class Folder(Store):
    """A local folder, whose files grow in place or are replaced atomically. What is written survives a power cut."""

    def sizes(self, folder: str) -> dict[str, int | None]:
        try:
            return dict.fromkeys(os.listdir(self.locate(folder)))
        except (FileNotFoundError, NotADirectoryError):
            return {}

    def write(self, path: str, content: bytes) -> None:
        file = Path(self.locate(path))
        _make_folder(file.parent)
        draft = file.with_name(_DRAFT)
        try:
            _write_through(draft, "wb", content)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        _sync(file.parent)

    def append(self, path: str, content: bytes) -> None:
        file, size = Path(self.locate(path)), self.size(path)
        try:
            _write_through(file, "ab", content)
        except OSError:
            os.truncate(file, size)  # a full disk leaves no half line
            raise

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.locate(path))
            _sync(Path(self.locate(path)).parent)

    def tidy(self, folder: str) -> None:
        self.delete(f"{folder}/{_DRAFT}")
        for each in [Path(folder), *Path(folder).parents[:-1]]:
            with suppress(OSError):
                os.rmdir(self.locate(str(each)))

    @contextmanager
    def locked(self, folder: str) -> Iterator[None]:
        place = Path(self.locate(folder))
        _make_folder(place)
        deadline = time.monotonic() + _LOCK_PATIENCE_S
        with _opened(place) as descriptor:
            while not _try_to_lock(descriptor):
                if time.monotonic() > deadline:
                    raise Failure(f"{place} is held by another archiver")
                time.sleep(0.01)
            yield


def check_address(address: str) -> None:
    """Without touching the store, which may be away for now."""
    if not address:
        raise Failure("the archive's address is empty")
    try:
        get_filesystem_class(split_protocol(address.rpartition("::")[2])[0])
    except (ImportError, ValueError) as error:
        raise Failure(f"the archive's address cannot be used: {error}") from None


def open_store(address: str) -> Store:
    check_address(address)
    if "://" not in address:  # fsspec would read "::" in a folder's name as a chain of stores
        return Folder(LocalFileSystem(), os.path.realpath(os.path.expanduser(address)))
    files, root = _call(url_to_fs, address, use_listings_cache=False)
    return open_store(root) if isinstance(files, LocalFileSystem) else Store(files, root)


def _call(operation: Callable[..., Any], *arguments: object, **options: object) -> Any:
    """Each fsspec store has errors of its own, such as for missing credentials."""
    try:
        return operation(*arguments, **options)
    except OSError:
        raise
    except Exception as error:
        raise Failure(f"the archive's store failed: {type(error).__name__}: {error}") from None


def _try_to_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _write_through(file: Path, mode: str, content: bytes) -> None:
    with file.open(mode) as output:
        output.write(content)
        output.flush()
        os.fsync(output.fileno())


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
