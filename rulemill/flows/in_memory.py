"""One run of a pipeline's steps that keeps their tables in memory: no cache, no workspace and no Prefect."""

from collections.abc import Iterable

import pyarrow as pa

from rulemill.algorithms.threads import parallel_map
from rulemill.cleaning.loading import extract_of
from rulemill.config.layout import Layout
from rulemill.config.loader import Pipeline
from rulemill.config.plan import Plan
from rulemill.data.dataset import Dataset
from rulemill.data.tables import MemoryTables
from rulemill.result.memory import MemoryResult
from rulemill.schemas import validated
from rulemill.sources.extract import Extract
from rulemill.tasks.execute import within
from rulemill.tasks.job import Job
from rulemill.tasks.order import STEPS
from rulemill.tasks.step import Step


def run_in_memory(pipeline: Pipeline, frame: Extract | None) -> MemoryResult:
    """Without a frame, the config's source is read."""
    config = pipeline.config
    extract = extract_of(config.source, Plan.of(config), pipeline.folder, frame=frame)
    steps = [step for step in STEPS if step.name not in ("read", "report")]  # which only leave files
    return run_steps(pipeline, extract, steps)


def run_steps(pipeline: Pipeline, extract: Extract, steps: Iterable[Step]) -> MemoryResult:
    """Those of some steps that the config calls for, on rows that have been read."""
    config = pipeline.config
    tables = {name: validated(name, rows) for name, rows in extract.tables().items()}

    def run(step: Step) -> dict[str, pa.Table]:
        dataset = Dataset(MemoryTables(tables), Layout.of(config.source))
        job = Job(dataset, lambda: extract, on_cluster=None)
        parts = step.in_parts(dataset.tables.column(*step.parts).to_pylist()) if step.parts else [step]

        def run_parts() -> list[dict[str, pa.Table]]:
            return parallel_map(lambda part: dict(job.tables(part, part.arguments(config))), parts)

        outputs = within(config.policy(step.name).timeout, run_parts, step.name, dataset.cancel.set)
        return {name: pa.concat_tables(output[name] for output in outputs) for name in outputs[0]}

    for step in steps:
        if step.applies(config):
            tables |= run(step)
    return MemoryResult(pipeline, tables)
