"""Stores in which a test decides what happens at each change."""

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from services.archive.store import Folder, Store
from tests.archive.reference import files_in


class Crash(BaseException):
    pass


class Bucket(AbstractFileSystem):
    """Like an object store, it has no append, rename, lock or empty folder."""

    cachable = False

    def __init__(self):
        super().__init__()
        self.objects = {}
        self.uploaded = 0

    def ls(self, path, detail=True):
        below = [name[len(path) + 1 :].split("/")[0] for name in self.objects if name.startswith(f"{path}/")]
        if not below:
            raise FileNotFoundError(path)
        return [{"name": f"{path}/{name}", "size": len(self.objects.get(f"{path}/{name}", b""))} for name in set(below)]

    def cat_file(self, path, start=None, end=None):
        if path not in self.objects:
            raise FileNotFoundError(path)
        return self.objects[path][start:end]

    def size(self, path):
        return len(self.cat_file(path))

    def pipe_file(self, path, value):
        self.objects[path] = value
        self.uploaded += len(value)

    def rm_file(self, path):
        self.cat_file(path)
        del self.objects[path]


class _Watched:
    changes = 0
    fault = None  # the change at which it strikes, and what it calls with a function that does half of that change

    def _change(self, half_done=lambda: None):
        self.changes += 1
        if self.fault and self.fault[0] == self.changes:
            self.fault[1](half_done)

    def delete(self, path):
        self._change()
        super().delete(path)


class WatchedBucket(_Watched, Store):
    def __init__(self, _=None):
        self.bucket = Bucket()
        super().__init__(self.bucket, f"bucket-{id(self)}")

    def write(self, path, content):
        self._change(lambda: Store.write(self, path, content[: len(content) // 2]))
        super().write(path, content)

    def files(self):
        return {name.partition("/")[2]: content for name, content in self.bucket.objects.items()}


class WatchedFolder(_Watched, Folder):
    def __init__(self, folder):
        self._folder = folder
        super().__init__(LocalFileSystem(), str(folder))

    def write(self, path, content):
        def leave_draft():
            (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / path).with_name(".draft").write_bytes(content)

        self._change(leave_draft)
        super().write(path, content)

    def append(self, path, content):
        self._change(lambda: Folder.append(self, path, content[: len(content) // 2]))
        super().append(path, content)

    def files(self):
        return files_in(self._folder)
