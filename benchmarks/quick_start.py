"""Start Spark as Delta's quick start does, and pass one tiny table through mapInArrow."""

import argparse
import os
import sys

from delta import configure_spark_with_delta_pip
from pyspark.sql import SparkSession


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--write", action="store_true", help="make the table first")
    given = parser.parse_args()
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    builder = SparkSession.builder.config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension").config(
        "spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog"
    )
    spark = configure_spark_with_delta_pip(builder).getOrCreate()
    if given.write:
        spark.range(5).write.format("delta").mode("overwrite").save(given.table)
    rows = spark.read.format("delta").load(given.table)
    assert len(rows.mapInArrow(lambda batches: batches, rows.schema).collect()) == 5
    spark.stop()


if __name__ == "__main__":
    main()
