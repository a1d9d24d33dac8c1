"""A campaign's state in SQLite. Each save is one transaction, so a kill loses nothing that was saved."""

import dataclasses
import json
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from ..findings.confirmation import SHORT_HISTORY
from ..model.finding import Finding, Sighting
from ..search.tally import Tally
from ..strategies import UsageError
from .record import Record, Run, State

FORMAT = 2
FILE_NAME = "campaign.sqlite"
CHECKPOINT_SECONDS = 15.0
_APPLICATION_ID = int.from_bytes(b"kdif")
_SCHEMA = f"""
BEGIN;
CREATE TABLE runs (number INTEGER PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE targets (number INTEGER PRIMARY KEY, data TEXT NOT NULL, tally TEXT NOT NULL, hashes BLOB NOT NULL);
CREATE TABLE findings (target INTEGER, id TEXT, data TEXT NOT NULL, PRIMARY KEY (target, id));
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Store:
    """Without a folder, the state lasts as long as this object."""

    def __init__(self, folder: Path | None = None):
        self.folder, self.state = folder, State()
        # The latest run's time so far, and what it was at the latest checkpoint.
        self.elapsed: Callable[[], float] = lambda: self.state.runs[-1].seconds
        self._checkpoint = 0.0
        self._home = (folder or Path()).resolve()
        self._path = folder / FILE_NAME if folder else ":memory:"
        with self._explaining("open"):
            self._db = sqlite3.connect(self._path, timeout=30)
            self._prepare()
            self._load()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise UsageError(f"Cannot {verb} {self._path}: {error}. What it held is still there.") from None
        except (sqlite3.DatabaseError, ValueError, TypeError, KeyError, AttributeError) as error:
            advice = "It was left as it is. Restore it, or choose another --out."
            raise UsageError(f"{self._path} is damaged: {error}. {advice}") from None

    def _prepare(self) -> None:
        application, version, schema, health = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "schema_version", "quick_check")
        )
        if version > FORMAT:
            raise UsageError(
                f"{self._path} has format {version}, and this release reads {FORMAT}. Upgrade kerneldiff."
            )
        if not schema:
            self._db.executescript(_SCHEMA)
        elif application != _APPLICATION_ID:
            raise ValueError("it is not a kerneldiff campaign")
        elif health != "ok":
            raise ValueError(health)

    def _load(self) -> None:
        with self._db:
            self._db.execute("BEGIN")
            runs = self._db.execute("SELECT data FROM runs ORDER BY number").fetchall()
            targets = self._db.execute("SELECT data, tally, hashes FROM targets ORDER BY number").fetchall()
            findings = self._db.execute("SELECT target, data FROM findings ORDER BY rowid").fetchall()
        self.state.runs = [Run(**json.loads(data)) for (data,) in runs]
        for data, tally, hashes in targets:
            record = Record(**json.loads(data), tally=_tally(json.loads(tally), hashes))
            record.pending = [
                (device, Sighting.from_json(seen)) for device, seen in json.loads(data)["pending"]
            ]
            self.state.records.append(record)
        for number, data in findings:
            finding = self._finding(json.loads(data))
            dict(enumerate(self.state.records))[number].findings[finding.id] = finding

    def _finding(self, data: dict[str, Any]) -> Finding:
        """Its regression file is looked for from this folder first: the project may have been moved or copied."""
        nearby = Path(os.path.normpath(self._home / data.pop("regression_from_here")))
        return Finding.from_json(data | {"regression": str(nearby)} if nearby.is_file() else data)

    def _json(self, finding: Finding) -> str:
        nearby = finding.regression and os.path.relpath(finding.regression, self._home)
        return json.dumps(finding.to_json() | {"regression_from_here": nearby})

    def checkpoint(self) -> None:
        """Save the counts now and then. A failure or a finding is saved at once."""
        if self.elapsed() > self._checkpoint + CHECKPOINT_SECONDS:
            self._checkpoint = self.elapsed()
            self.save(*self.state.current)

    def save(self, *records: Record) -> None:
        """Save the latest run and these records."""
        self.state.runs[-1].seconds = self.elapsed()
        with self._explaining("write"), self._db:
            # Format 2 only adds keys to the rows.
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
            run = json.dumps(vars(self.state.runs[-1]))
            self._db.execute("INSERT OR REPLACE INTO runs VALUES (?, ?)", (len(self.state.runs), run))
            for record in records:
                number = next(n for n, each in enumerate(self.state.records) if each is record)
                data = {key: value for key, value in vars(record).items() if key not in ("findings", "tally")}
                data["pending"] = [
                    (device, dataclasses.replace(seen, history=seen.history[-SHORT_HISTORY:]))
                    for device, seen in record.pending
                ]
                tally = {key: value for key, value in vars(record.tally).items() if key != "hashes"}
                hashes = np.fromiter(record.tally.hashes, "<u8").tobytes()
                row = (number, json.dumps(data, default=dataclasses.asdict), json.dumps(tally), hashes)
                self._db.execute("INSERT OR REPLACE INTO targets VALUES (?, ?, ?, ?)", row)
                names = json.dumps(list(record.findings))
                self._db.execute(
                    "DELETE FROM findings WHERE target = ? AND id NOT IN (SELECT value FROM json_each(?))",
                    (number, names),
                )
                self._db.executemany(
                    "INSERT INTO findings VALUES (?, ?, ?) ON CONFLICT (target, id) DO UPDATE SET data = excluded.data",
                    [(number, finding.id, self._json(finding)) for finding in record.findings.values()],
                )


def _tally(data: dict[str, Any], hashes: bytes) -> Tally:
    counters: dict[str, Any] = {
        key: Counter(data[key]) for key, blank in vars(Tally()).items() if type(blank) is Counter
    }
    return Tally(**data | counters, hashes=set(np.frombuffer(hashes, "<u8").tolist()))


@contextmanager
def opened(folder: Path) -> Iterator[Store]:
    """The store of a folder that no other campaign is using."""
    lock = filelock.FileLock(folder / "campaign.lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise UsageError(
            f"Another campaign is running in {folder}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot write to the folder {folder}: {error.strerror}.") from None
    try:
        store = Store(folder)
        try:
            yield store
        finally:
            store.close()
    finally:
        lock.release()
