"""The whole pipeline in a notebook."""

import os
from pathlib import Path
from typing import Any

from rulemill import machine
from rulemill.config.keywords import pipeline_of
from rulemill.errors import ConfigError
from rulemill.flows.in_memory import run_in_memory
from rulemill.results.memory import MemoryResult
from rulemill.sources import frames


@machine.faults()
def analyse(records: Any, /, **config: Any) -> MemoryResult:
    """Analyse a pandas, Polars or Arrow table, or a file, as `run` would. Nothing is stored, and Prefect is not used.

    The keywords are a config's top-level keys, as in `analyse(frame, target="quality", mining={"min_support": 0.05})`.
    """
    is_file = isinstance(records, str | os.PathLike)
    if is_file and Path(records).suffix.lower() in (".yaml", ".yml"):
        raise ConfigError(f"{records} is a config, and analyse takes records. `rulemill.run` runs a config.")
    frame = None if is_file else frames.as_arrow(records)
    path = Path(records if is_file else frames.NAME)
    pipeline = pipeline_of(path, {"name": "analysis"} | config)
    try:
        return run_in_memory(pipeline, frame)
    except ConfigError as error:
        raise pipeline.places.locate(error) from None
