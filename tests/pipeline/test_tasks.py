import tracemalloc

from orthospark.pipeline import tasks


def test_a_worker_keeps_nothing_of_the_results_that_it_has_sent():
    result = bytes(20 << 20)
    assert tasks._results(tasks._pieces(0, result)) == [result]
    tracemalloc.start()
    try:
        for _ in range(3):
            tasks._pieces(0, result)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < len(result)


def test_jobs_side_by_side_stay_in_the_callers_job_group(spark):
    context = spark.sparkContext
    context.setLocalProperty("spark.jobGroup.id", "mine")
    try:
        tasks.side_by_side(lambda number: tasks.run_tasks(spark, [number], str), [1, 2, 3])
    finally:
        context.setLocalProperty("spark.jobGroup.id", None)
    assert len(context.statusTracker().getJobIdsForGroup("mine")) >= 3
