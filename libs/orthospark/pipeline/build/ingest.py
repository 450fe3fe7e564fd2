"""The second step of a build: staged sources are joined into a release's Delta tables."""

import math
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from orthospark.core import schemas
from orthospark.core.schemas import Tier
from orthospark.evidence.groups import summarise_groups
from orthospark.go.ontology import Ontology
from orthospark.pipeline.build.labels import LabelCodec
from orthospark.pipeline.build.redundancy import families_and_roles
from orthospark.pipeline.build.staging import Staging
from orthospark.pipeline.tasks import slots

_GENE = ["source", "gene"]
_NAMING = ["gene", "accession", "taxon", "organism"]
_NAMES = ["description", "symbol", "ec"]

# The sensitive search does more per residue, so its shards are smaller.
_SHARD_RESIDUES = {Tier.EXPERIMENTAL: 2_000_000, Tier.LABELLED: 8_000_000, Tier.UNLABELLED: 8_000_000}
_MOST_SHARDS = 4096
_MEMBERS_PER_BUCKET = 200_000


def named_genes(staging: Staging) -> DataFrame:
    """Every gene with its sequence's hash, its names, labels and groups."""
    labels = (
        staging.table("labels")
        .groupBy(_GENE)
        .agg(F.flatten(F.collect_list("labels")).alias("labels"), F.min("tier").alias("tier"))
    )
    groups = (
        staging.table("members").groupBy(_GENE).agg(F.collect_list(F.struct("source", "depth", "key")).alias("groups"))
    )
    return (
        staging.table("sequences")
        .drop("sequence")
        .join(staging.table("genes"), _GENE, "inner")
        .join(labels, _GENE, "left")
        .join(groups, _GENE, "left")
    )


def merge_equal_sequences(genes: DataFrame, codec: LabelCodec, sparing_sources: Sequence[int]) -> DataFrame:
    """DONORS, with each sequence's length, sketch, and whether it is `spared` even without labels."""
    # Accessions outlast releases, so the same gene keeps naming a sequence.
    preference = [F.coalesce("tier", F.lit(int(Tier.UNLABELLED))).alias("standing"), F.coalesce("accession", "gene")]

    def best(name: str) -> Column:
        """Of the genes that have one. A source that lists EC numbers is a curated one, and comes first."""
        ranked = F.struct(F.col("ec").isNull().alias("uncurated"), *preference, name)
        return F.min(F.when(F.col(name).isNotNull(), ranked)).getField(name).alias(name)

    merged = genes.groupBy("hash").agg(
        *map(best, _NAMES),
        F.min(F.struct(*preference, *_NAMING)).alias("naming"),
        F.flatten(F.collect_list("labels")).alias("labels"),
        F.array_distinct(F.array_sort(F.flatten(F.collect_list("groups"))).getField("key")).alias("groups"),
        F.first("length").alias("length"),
        F.first("sketch").alias("sketch"),
        F.max(F.col("source").isin(list(sparing_sources))).alias("spared"),
    )
    packed = merged.select(
        "hash", *(f"naming.{name}" for name in _NAMING), *_NAMES, "labels", "groups", "length", "sketch", "spared"
    )
    extra = [("length", pa.int32()), ("sketch", pa.list_(pa.int64())), ("spared", pa.bool_())]
    schema = pa.schema([*schemas.DONORS, *extra])
    broadcast = genes.sparkSession.sparkContext.broadcast(codec)

    def decode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            columns = dict(zip(batch.schema.names, batch.columns, strict=True)) | broadcast.value.decode(
                batch["labels"]
            )
            yield pa.record_batch([columns[name] for name in schema.names], schema.names).cast(schema)

    return packed.mapInArrow(decode, from_arrow_schema(schema))


def worth_searching(donors: DataFrame) -> DataFrame:
    """Less the sequences that can give no term: unlabelled, and in no group that has a labelled member."""
    labelled = F.col("tier") != int(Tier.UNLABELLED)
    memberships = donors.select("hash", labelled.alias("labelled"), F.explode("groups").alias("key"))
    useful = memberships.where(~F.col("labelled")).join(memberships.where("labelled"), "key", "left_semi")
    doubtful = donors.where(~labelled & ~F.col("spared"))
    return donors.where(labelled | F.col("spared")).unionByName(doubtful.join(useful, "hash", "left_semi"))


def sharded_sequences(staging: Staging, donors: DataFrame, shards: int) -> DataFrame:
    """The `sequences` table, each shard within one partition. With `shards` 0, their number follows the size."""
    residues = {row[0]: row[1] for row in donors.groupBy("tier").agg(F.sum("length")).collect()}
    needed = {tier: min(math.ceil(total / _SHARD_RESIDUES[tier]), _MOST_SHARDS) for tier, total in residues.items()}
    counts = [shards or needed.get(tier, 1) for tier in Tier]
    sequences = staging.table("sequences").select("hash", "sequence")
    return (
        donors.drop("sketch")
        .join(families_and_roles(donors), "hash", "inner")
        .join(sequences, "hash", "inner")
        .dropDuplicates(["hash"])  # the rows of equal sequences are equal
        .withColumn(
            "shard", F.concat_ws("-", "tier", _hash_range("hash", F.get(F.lit(counts), F.col("tier").cast("int"))))
        )
        .select(*schemas.DONORS.names, "family", "role", "length", "sequence", "shard")
        .repartition(max(slots(donors.sparkSession), sum(counts) // 4), "shard")
    )


def _hash_range(column: str, ranges: Column) -> Column:
    """Which of so many equal ranges a 64-bit hash lies in."""
    return F.shiftright((F.shiftright(column, 32) + F.lit(1 << 31)) * ranges, 32).cast("int")


def group_summaries(staging: Staging, donors: DataFrame, ontology: Ontology) -> DataFrame:
    """GROUPS: how many of each group's members have each term."""
    spark = donors.sparkSession
    buckets = max(slots(spark), math.ceil(staging.total("members") / _MEMBERS_PER_BUCKET))
    members = donors.select(F.explode("groups").alias("key"), "terms")
    schema = pa.schema(field for field in schemas.GROUPS if field.name not in ("group", "name"))
    broadcast = spark.sparkContext.broadcast(ontology)

    def summarise(bucket: pa.Table) -> pa.Table:
        return summarise_groups(bucket, broadcast.value).select(schema.names).cast(schema)

    summaries = members.groupBy(F.pmod("key", F.lit(buckets))).applyInArrow(summarise, from_arrow_schema(schema))
    names = staging.table("group_names").groupBy("key").agg(F.min("group").alias("group"), F.min("name").alias("name"))
    return summaries.join(names, "key", "inner").select(schemas.GROUPS.names)
