"""The part of `source` that says how rows make records."""

from dataclasses import dataclass

from rulemill.config.source import Source

ITEMS = "items"  # the one column of a file of baskets


@dataclass(frozen=True)
class Layout:
    kind: str
    record: tuple[str, ...]
    item: str | None
    count: str | None

    @classmethod
    def of(cls, source: Source) -> Layout:
        item = source.item or (ITEMS if source.layout == "baskets" else None)
        return cls(source.layout, source.record, item, source.count)

    @classmethod
    def table(cls) -> Layout:
        """A row per record."""
        return cls("table", (), None, None)
