"""A store's folder: reading its manifest, and committing to it. No JVM is needed."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec
import xxhash

from orthospark.core import files
from orthospark.core.errors import InputError
from orthospark.store.lock import locked
from orthospark.store.manifest import FORMAT_VERSION, Manifest, Model, Proteome, Release, attempts_among

COMMIT_WAIT_SECONDS = 900


class Store:
    def __init__(self, root: str) -> None:
        self.root = files.absolute(root)

    def path(self, *names: str) -> str:
        return files.join(self.root, *names)

    def attempts_in(self, *folder: str) -> set[str]:
        """The attempts that have files in a folder or a table, finished or not."""
        names = map(files.name_of, files.list_folder(self.path(*folder)))
        return attempts_among(name.removeprefix("attempt=") for name in names)

    def manifest(self, *, missing_ok: bool = False) -> Manifest:
        path = self.path("manifest.json")
        if not files.exists(path):
            if missing_ok:
                return Manifest()
            raise InputError("there is no store here; `orthospark build` makes one", self.root)
        try:
            content = msgspec.json.decode(files.read_bytes(path), type=dict)
            if content.get("format_version", 0) > FORMAT_VERSION:
                raise InputError("the store was written by a newer orthospark; upgrade to open it", self.root)
            return msgspec.convert(content, Manifest)
        except msgspec.DecodeError as error:
            raise InputError(f"not a store's manifest: {error}", path) from error

    def release(self, name: str | None = None) -> Release:
        """The named release, or the current one."""
        manifest = self.manifest()
        name = manifest.current if name is None else name
        if name not in manifest.releases:
            known = ", ".join(manifest.releases) or "none; `orthospark build` makes one"
            wanted = f"release {name!r}" if name is not None else "current release"
            raise InputError(f"the store has no {wanted}. Its releases: {known}", self.root)
        return manifest.releases[name]

    def model(self, release: Release, method: str, version: str | None = None) -> Model:
        """The release's champion for a method, or any of the store's versions."""
        models = self.manifest().models
        if version is None:
            if method not in release.champions:
                command = f"orthospark train --store {self.root} --release {release.name} --method {method}"
                raise InputError(f"release {release.name!r} has no {method} model. Train one with: {command}")
            return models[release.champions[method]]
        versions = {model.version: model for model in models.values() if model.method == method}
        if version not in versions:
            known = ", ".join(versions) or "none"
            raise InputError(f"the store has no version {version!r} of the {method} model. Its versions: {known}")
        return versions[version]

    def lock(self, name: str, wait_seconds: float = COMMIT_WAIT_SECONDS) -> contextlib.AbstractContextManager[None]:
        return locked(self.path("locks"), name, wait_seconds=wait_seconds)

    def maintenance(self) -> contextlib.AbstractContextManager[None]:
        """Held by whatever makes or removes releases and models. Annotation goes on beside it."""
        return self.lock("maintenance", wait_seconds=0 if not files.is_remote(self.root) else 120)

    @contextlib.contextmanager
    def committing(self) -> Iterator[Manifest]:
        """Change the manifest in one atomic step. The caller holds `maintenance`."""
        manifest = self.manifest(missing_ok=True)
        yield manifest
        files.write_bytes(self.path("manifest.json"), msgspec.json.encode(manifest))

    def proteomes(self, name: str | None = None) -> list[Proteome]:
        """The finished results of one proteome or of all, on every release, oldest first."""
        folder = self.path("manifest", "proteomes", _file_name(name) if name else "").rstrip("/")
        paths = [path for path in files.list_folder(folder, recursive=True) if path.endswith(".json")]
        with ThreadPoolExecutor(16) as pool:
            found = [msgspec.json.decode(content, type=Proteome) for content in pool.map(files.read_bytes, paths)]
        return sorted(found, key=lambda proteome: proteome.date)

    def latest_proteomes(self) -> list[Proteome]:
        """Each proteome's last results, by name."""
        latest = {proteome.name: proteome for proteome in self.proteomes()}
        return [latest[name] for name in sorted(latest)]

    def commit_proteome(self, proteome: Proteome) -> None:
        """Make the results visible, in place of that proteome's earlier ones on the same release."""
        files.write_bytes(self._entry_path(proteome), msgspec.json.encode(proteome))

    def forget_proteome(self, proteome: Proteome) -> None:
        files.remove(self._entry_path(proteome))

    def _entry_path(self, proteome: Proteome) -> str:
        return self.path("manifest", "proteomes", _file_name(proteome.name), f"{_file_name(proteome.release)}.json")


def _file_name(name: str) -> str:
    """Users' names never become paths."""
    return xxhash.xxh128_hexdigest(name.encode())
