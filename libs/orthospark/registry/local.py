"""MLflow's database and artifacts inside a local store."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

EXPERIMENT = "orthospark"

# MLflow records where artifacts are as absolute addresses.
_ADDRESS_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


class LocalTracking:
    def __init__(self, store: str) -> None:
        self._folder = Path(store, "mlflow")
        self._database = self._folder / "mlflow.db"
        self.uri = f"sqlite:///{quote(str(self._database))}"
        self.artifacts = (self._folder / "artifacts").as_uri()

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Have the database to oneself, its addresses true to where the store now is."""
        with FileLock(self._folder / "lock"):
            if self._database.exists():
                self._follow_move()
            else:
                self._create()
            yield

    def _create(self) -> None:
        """Migrate a draft, because a database whose migration was killed cannot be opened again."""
        import sqlalchemy
        from mlflow.store.db.utils import _initialize_tables

        draft = self._folder / "draft.db"
        for leftover in self._folder.glob("draft.db*"):
            leftover.unlink()
        engine = sqlalchemy.create_engine(f"sqlite:///{quote(str(draft))}")
        sqlalchemy.event.listen(engine, "connect", lambda database, _: database.execute("PRAGMA synchronous = OFF"))
        _initialize_tables(engine)
        engine.dispose()
        draft.replace(self._database)

    def _follow_move(self) -> None:
        with contextlib.closing(sqlite3.connect(self._database)) as database, database:
            found = database.execute("SELECT artifact_location FROM experiments WHERE name = ?", [EXPERIMENT])
            (former,) = found.fetchone() or (self.artifacts,)
            if former != self.artifacts:
                for table, column in _ADDRESS_COLUMNS:
                    change = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    database.execute(change, [former, self.artifacts])
