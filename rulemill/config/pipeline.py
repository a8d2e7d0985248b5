"""The whole config."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rulemill.config.analysis import Classify, Findings, Mining, Target, Targets, Validation
from rulemill.config.columns import Cleaning, Column, ColumnOrType, Discretize, History
from rulemill.config.maps import Clustering, Taxonomy
from rulemill.config.monitoring import Dates, Monitoring, Schedule, Zone
from rulemill.config.networks import Networks
from rulemill.config.risk import Risk
from rulemill.config.source import Source
from rulemill.config.values import AutoFlag, Duration, Location, Name, Section, Switch
from rulemill.errors import BLANK_CLASS, ConfigError
from rulemill.registry import STEP_NAMES

PolicyName: Any = Literal["default", *STEP_NAMES, "monitor", "deliver"]


class Policy(Section, frozen=True):
    retries: Annotated[int, Field(ge=0)] = 2
    """Further tries after a fault that may pass by itself."""
    retry_delay: Duration = 5
    """The wait before each retry."""
    timeout: Annotated[Duration, Field(gt=0)] | None = 30 * 60
    """The longest that one try may take; null for no limit."""
    cache: Duration = 7 * 86400
    """How long the step's output is reused; 0 for never."""


SourceOrPath = Annotated[
    Source, BeforeValidator(lambda given: {"path": given} if isinstance(given, str) else given, Source | str)
]


class Config(Section, frozen=True, title="rulemill pipeline"):
    name: Name = ""
    """Names the results' folder. By default the config file's stem."""
    workspace: Annotated[Location, Field(validate_default=True)] = Path(".rulemill")
    """Results go under <workspace>/<name>."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Decides the random holdout, and the sampling behind the graders."""
    source: SourceOrPath
    """The only required key: a path, or the mapping below."""
    columns: dict[Name, ColumnOrType] = {}
    """By name: a type, or the mapping below. Unlisted columns are inferred."""
    cleaning: Cleaning = Cleaning()
    history: dict[Name, History] = {}
    """New columns, made from earlier records."""
    site_history: AutoFlag = None
    """Whether findings and `p_adverse` may use the past of each `validation.group`. auto: of sites, but not of lots."""
    targets: Annotated[Targets, Field(alias="target")] = ()
    """A column's name, the mapping below, or a list of those. Without it, rules may conclude any item."""
    discretize: Discretize = Discretize()
    mining: Mining = Mining()
    validation: Validation = Validation()
    findings: Findings = Findings()
    classify: Classify = Classify()
    taxonomy: Switch[Taxonomy] = None
    """Groups the items, so that rules may speak of the groups."""
    clustering: Switch[Clustering] = None
    """Maps the rules, and groups them into themes."""
    networks: Switch[Networks] = None
    """Predicts counts or measurements from the inputs that rules select."""
    risk: Switch[Risk] = None
    """Scores and grades each record by experts' judgements."""
    monitoring: Switch[Monitoring] = None
    """Checks new batches against a baseline."""
    schedule: Schedule | None = None
    """When `rulemill serve` runs the analysis: cron, or an interval such as 1d."""
    timezone: Zone | None = None
    """For both schedules, such as Asia/Shanghai. By default the machine's."""
    policies: dict[PolicyName, Policy] = {}
    """`default`, then overrides by step name, or for checking batches and sending alerts."""

    @field_validator("name")
    @classmethod
    def _folder_name(cls, name: str) -> str:
        if not name.strip(".") or set(name) & set('/\\:*?"<>|'):
            raise ValueError('must be usable as a folder name, without / \\ : * ? " < > |')
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.validation.by == "time" and not self.time:
            raise ConfigError("is time, so a column must be declared with `type: time`.", ("validation", "by"))
        if self.site_history is True and not (self.targets and self.validation.group and self.time):
            raise ConfigError("needs a `target`, `validation.group` and a column of `type: time`.", ("site_history",))
        if self.clustering and self.clustering.distance in ("average", "transport") and not self.taxonomy:
            raise ConfigError(f"is {self.clustering.distance}, which needs a `taxonomy`.", ("clustering", "distance"))
        for name in ("antecedent", "consequent"):
            if ((side := getattr(self.mining, name)).under or side.level) and not self.taxonomy:
                raise ConfigError("needs a `taxonomy`.", ("mining", name, "under" if side.under else "level"))
        if self.monitoring and not self.time and (self.monitoring.period or self.monitoring.baseline != Dates()):
            which = "period" if self.monitoring.period else "baseline"
            raise ConfigError("goes by dates, so a column must be declared with `type: time`.", ("monitoring", which))
        methods: dict[tuple[str, ...], Any] = {("discretize",): self.discretize}
        methods |= {("columns", name, "bins"): column.bins for name, column in self.columns.items()}
        for key, bins in methods.items():
            if bins and bins.method == "supervised" and not self.target:
                raise ConfigError("is supervised, which needs a `target`.", (*key, "method"))
        for name in self.controllable:
            if not self.targets or name in self.target_columns:
                raise ConfigError("needs a `target` in another column.", ("columns", name, "controllable"))
        if self.target and self.mining.max_consequent > 1 and not self.mining.consequent.allow:
            raise ConfigError(
                "is above 1, but a rule concludes one value of the target. Say in mining.consequent.allow "
                "what else it may conclude.",
                ("mining", "max_consequent"),
            )
        return self

    @model_validator(mode="after")
    def _targets_are_outcomes(self) -> Self:
        for name in self.target_columns:
            column = self.columns.get(name, Column())
            if self.target_columns.count(name) > 1:
                raise ConfigError(f"names {name} twice. List its bad values in one `adverse`.", ("target",))
            if self.source.layout != "table" and name == (self.source.item or "items"):
                message = "is the column of items. To conclude some, use mining.consequent.allow."
                raise ConfigError(message, ("target",))
            if column.type in ("id", "time", "ignore"):
                raise ConfigError(f"is {name}, whose type is {column.type}.", ("target",))
            if column.if_missing == "fill":
                raise ConfigError(f"is the target. Filling it would invent outcomes. {BLANK_CLASS}", ("columns", name))
        return self

    @property
    def target(self) -> Target | None:
        """The first, which is the one that the rule list grades."""
        return next(iter(self.targets), None)

    @property
    def target_columns(self) -> tuple[str, ...]:
        return tuple(target.column for target in self.targets)

    @property
    def target_column(self) -> str | None:
        return self.target.column if self.target else None

    @property
    def controllable(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.controllable]

    @property
    def mines(self) -> bool:
        """A config that only scores risk has no use for rules."""
        return not self.risk or bool(
            self.target or self.taxonomy or self.clustering or "mining" in self.model_fields_set
        )

    @property
    def time(self) -> str | None:
        """The column that orders the records."""
        declared = (name for name, column in self.columns.items() if column.type == "time")
        return self.validation.time or next(declared, None)

    def policy(self, step: Any) -> Policy:
        layers = [self.policies.get(name, Policy()) for name in ("default", step)]
        return Policy(**layers[0].model_dump(exclude_unset=True) | layers[1].model_dump(exclude_unset=True))
