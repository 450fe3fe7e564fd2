import json
import random
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from orthospark.core.errors import DamageError, InputError
from orthospark.store import checksums, records
from orthospark.store.manifest import Manifest
from orthospark.store.partitions import SEQUENCES
from orthospark.store.snapshot import Snapshot
from orthospark.store.store import Store

SCHEMA = pa.schema(
    {"key": pa.int64(), "name": pa.string(), "terms": pa.list_(pa.int16()), "codes": pa.list_(pa.string())}
    | {"vector": pa.list_(pa.float32())}
)


def random_row(rng):
    values = [
        rng.randint(-3, 3),
        rng.choice(["", "a", "b", "é"]),
        rng.choices(range(3), k=rng.randrange(3)),
        rng.choices(["IDA", "IEA", ""], k=rng.randrange(3)),
        [rng.choice([0.0, 0.5])],
    ]
    return {name: None if rng.random() < 0.1 else value for name, value in zip(SCHEMA.names, values, strict=True)}


def checksum(rows):
    return checksums.of_rows(pa.Table.from_pylist(rows, SCHEMA))


@pytest.fixture
def released(tmp_path):
    """A store as Spark and format 1 wrote it."""
    with tarfile.open(Path(__file__).parents[1] / "pipeline/store-format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Store(tmp_path / "store")


@pytest.mark.parametrize("seed", range(20))
def test_a_checksum_is_the_same_in_any_order_and_division_and_differs_for_any_other_rows(seed, tmp_path):
    rng = random.Random(seed)
    rows = [random_row(rng) for _ in range(30)]
    shuffled = pa.Table.from_pylist(rng.sample(rows, 30), SCHEMA).append_column("added", pa.nulls(30))
    pq.write_table(shuffled, tmp_path / "rows.parquet")
    shuffled, cut = pq.read_table(tmp_path / "rows.parquet"), rng.randrange(31)
    assert checksums.summed(map(checksums.of_rows, [shuffled[:cut], shuffled[cut:]])) == checksum(rows)

    for name in SCHEMA.names:
        first, second = rows[0], random_row(rng)
        swapped = [first | {name: second[name]}, second | {name: first[name]}]
        is_same = swapped in ([first, second], [second, first])
        assert (checksum(swapped) == checksum([first, second])) == is_same
    assert checksum([{"terms": [1, 2]}]) != checksum([{"terms": [2, 1]}])
    assert checksum([{"terms": []}]) != checksum([{"terms": [0]}]) != checksum([{"terms": None}])


def test_no_flipped_bit_in_a_shard_changes_its_rows_unnoticed(released):
    release = released.release()
    partition = Snapshot(released, "sequences").partition(release.attempt, release.shards[2].name)
    columns = pa.schema(each for each in SEQUENCES if each.name not in ("symbol", "ec", "role"))  # as in format 1
    path, expected, rng = Path(partition.files[0].path), partition.read(columns), random.Random(0)
    partition, content, noticed = partition.expecting(partition.measure()), path.read_bytes(), 0
    footer = len(content) - 8 - pq.read_metadata(path).serialized_size
    for place in [*rng.sample(range(len(content)), 200), *range(footer, footer + 200)]:
        path.write_bytes(content[:place] + bytes([content[place] ^ 1 << rng.randrange(8)]) + content[place + 1 :])
        try:
            assert partition.read(columns).equals(expected), place
        except DamageError as error:
            noticed += error.path == str(path)
    assert noticed > 380


def test_no_flipped_bit_in_the_manifest_changes_it_unnoticed(released, tmp_path):
    expected, rng = released.manifest(), random.Random(0)
    content = records.encode(expected)
    for place in range(len(content)):
        flipped = content[:place] + bytes([content[place] ^ 1 << rng.randrange(8)]) + content[place + 1 :]
        (tmp_path / "flipped").write_bytes(flipped)
        with pytest.raises(InputError):
            assert records.read(str(tmp_path / "flipped"), Manifest) == expected, place
            raise InputError("the flip changed nothing")


def test_format_1_is_read_without_writing_and_becomes_format_2_in_one_step(released):
    path = Path(released.path("manifest.json"))
    before, old = released.manifest(), json.loads(path.read_text())
    assert old["format_version"] == 1
    assert released.release().sequences == sum(shard["sequences"] for shard in old["releases"]["r1"]["shards"])
    with pytest.raises(KeyboardInterrupt), released.committing():
        raise KeyboardInterrupt
    assert json.loads(path.read_text()) == old
    with released.committing():
        pass
    assert json.loads(path.read_text())["format_version"] == 2 and ".parquet" not in path.read_text()
    assert released.manifest() == before
