"""A taxonomy's edges, from the config and from the file that it names."""

from rulemill.analyses.taxonomy.declaration import Declared
from rulemill.analyses.taxonomy.files import read_file
from rulemill.config.maps import Taxonomy
from rulemill.errors import ConfigError, suggest
from rulemill.text import fold_value


def declared(taxonomy: Taxonomy, items: list[str]) -> Declared:
    """A node that is an item takes the item's spelling. The config's levels, weights and names override the file's."""
    declaration = Declared(spellings={fold_value(item): item for item in reversed(items)})  # the first item wins
    for edge in taxonomy.edges:
        declaration.add(edge.parent, edge.child, edge.membership)
    if taxonomy.file:
        read_file(taxonomy.file, declaration)

    nodes = {node for edge in declaration.edges for node in edge}

    def known_node(name: str, key: str, *, may_be_item: bool) -> str:
        node = declaration.node(name)
        if node in nodes or (may_be_item and node in items):
            return node
        raise ConfigError(f"is not a node of the taxonomy. {suggest(name, nodes)}", ("taxonomy", key, name))

    for name, level in taxonomy.levels.items():
        declaration.levels[known_node(name, "levels", may_be_item=False)] = level
    for name, weight in taxonomy.weights.items():
        declaration.weights[known_node(name, "weights", may_be_item=True)] = weight
    for name, shown in taxonomy.names.items():
        declaration.names[known_node(name, "names", may_be_item=True)] = shown
    return declaration
