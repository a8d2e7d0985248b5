"""The whole pipeline in a notebook."""

import os
from pathlib import Path
from typing import Any

from rulemill import machine
from rulemill.config.keywords import pipeline_of
from rulemill.errors import ConfigError
from rulemill.flows.in_memory import run_in_memory
from rulemill.result.memory import MemoryResult
from rulemill.sources import frames


@machine.faults()
def analyse(records: Any, /, **config: Any) -> MemoryResult:
    """Analyse a pandas, Polars or Arrow table, or a file, as `run` would. Nothing is stored, and Prefect is not used.

    The keywords are a config's top-level keys, as in `analyse(frame, target="quality", mining={"min_support": 0.05})`.
    """
    frame, categories = None, []
    if isinstance(records, str | os.PathLike):
        path = Path(records)
        if path.suffix.lower() in (".yaml", ".yml"):
            raise ConfigError(f"{path} is a config, and analyse takes records. `rulemill.run` runs a config.")
    else:
        path, table = Path(frames.NAME), frames.as_arrow(records)
        frame, categories = frames.without_empty_rows(table), frames.categories_of_numbers(table)
    pipeline = pipeline_of(path, {"name": "analysis"} | config, categories)
    try:
        return run_in_memory(pipeline, frame)
    except ConfigError as error:
        raise pipeline.places.locate(error) from None
