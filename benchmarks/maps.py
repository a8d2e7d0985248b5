"""Rule maps: how well they recover planted families, how they compare with average linkage, and their speed.

python -m benchmarks.maps [planted] [speed] [scale] [public]

`public` needs RULEMILL_DATA.
"""

import multiprocessing
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from minisom import MiniSom
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, silhouette_score

import rulemill
from rulemill.algorithms.mining import bits
from rulemill.algorithms.mining.incidence import Bitsets, Sets
from rulemill.algorithms.threads import Cancel
from rulemill.analyses.maps.distances import Average, Overlap, Space, Transport
from rulemill.analyses.maps.themes import find_themes
from rulemill.analyses.taxonomy import paths as taxonomy

ITEMS, GROUPS = 200, 20


def item_distances(random: np.random.Generator) -> np.ndarray:
    """200 items in 20 groups in 5 departments, with memberships from 0.6. A tenth have a second parent."""
    edges = {(f"department {group % 5}", f"group {group}"): 1.0 for group in range(GROUPS)}
    for item in range(ITEMS):
        if random.random() < 0.1:
            edges[f"group {random.integers(GROUPS)}", str(item)] = 0.3
        edges[f"group {item // 10}", str(item)] = random.uniform(0.6, 1)
    edges, levels = taxonomy.rooted(edges, {})
    lengths = taxonomy.edge_lengths(edges, levels, ())
    above = taxonomy.ancestors({edge: taxonomy.Path(edges[edge], lengths[edge]) for edge in edges}, levels)
    return taxonomy.distances([above[str(item)] for item in range(ITEMS)])


def families(random: np.random.Generator, count: int, rules: int) -> tuple[Sets, Sets, np.ndarray]:
    """Families of uneven size, each from one group to another. One antecedent item in twenty is a stray."""
    pairs = random.permutation(GROUPS).reshape(-1, 2)[:count]
    shares = random.uniform(1, 4, count)
    family = random.choice(count, rules, p=shares / shares.sum())
    left = [10 * pairs[own, 0] + random.choice(10, random.integers(1, 4), replace=False) for own in family]
    items = np.concatenate(left)
    items = np.where(random.random(len(items)) < 0.05, random.integers(ITEMS, size=len(items)), items)
    right = 10 * pairs[family, 1] + random.integers(10, size=rules)
    return Sets.of(np.array([*map(len, left)]), items), Sets.singles(right), family


def clusters(space: Space, seed: int = 0) -> np.ndarray:
    themes = find_themes(space, (15, 15), 200, None, seed, Cancel())
    return themes.clusters[themes.units]


def recovery(seed: int, distance: str = "average") -> tuple[float, bool]:
    """The adjusted Rand index with 3 to 10 families of 400 rules in all, and whether their number was found."""
    random = np.random.default_rng(seed)
    count, items = 3 + seed % 8, item_distances(random)
    antecedent, consequent, family = families(random, count, 400)
    sides = [(1, antecedent), (1, consequent)]
    found = clusters(Average(items, sides) if distance == "average" else Transport(items, sides, Cancel()), seed)
    return adjusted_rand_score(family, found), found.max() + 1 == count


def planted() -> None:
    for distance in ("average", "transport"):
        scores, counted = zip(*(recovery(seed, distance) for seed in range(20)), strict=True)
        print(f"{distance}: index {np.mean(scores):.3f} (least {min(scores):.3f}), count right in {sum(counted)} of 20")


def speed() -> None:
    random = np.random.default_rng(0)
    items, (antecedent, consequent, _) = item_distances(random), families(random, 8, 2000)
    clusters(Average(items, [(1, antecedent.take(np.arange(50)))]))
    start = time.perf_counter()
    clusters(Average(item_distances(random), [(1, antecedent), (1, consequent)]))
    ours, start = time.perf_counter() - start, time.perf_counter()
    shares = [sets.matrix(ITEMS, 1 / sets.lengths).toarray() for sets in (antecedent, consequent)]
    matrix = sum(side @ items @ side.T for side in shares)
    built, start = time.perf_counter() - start, time.perf_counter()
    MiniSom(15, 15, len(matrix), sigma=7.5, topology="hexagonal").train_batch_offline(matrix, 3)
    theirs = built + (time.perf_counter() - start) * 200 / 3
    print(f"2,000 rules: {ours:.2f} s; NumPy and MiniSom {theirs:.0f} s (3 epochs, scaled): {theirs / ours:.0f}x")


def _timed(distance: str, rules: int) -> None:
    random = np.random.default_rng(0)
    items, (antecedent, consequent, _) = item_distances(random), families(random, 10, rules)
    sides = [(1, antecedent), (1, consequent)]
    data = Bitsets(np.array([bits.pack(random.random(50_000) < 0.25) for _ in range(ITEMS)]), 50_000)
    start = time.perf_counter()
    if distance == "overlap":
        clusters(Overlap(data, antecedent.join(consequent), Cancel()))
    else:
        clusters(Average(items, sides) if distance == "average" else Transport(items, sides, Cancel()))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{distance}, {rules:,} rules: {time.perf_counter() - start:.1f} s, {peak:.2f} GB", flush=True)


def scale() -> None:
    for distance in ("average", "transport", "overlap"):
        for rules in (25_000, 100_000):
            child = multiprocessing.get_context("spawn").Process(target=_timed, args=(distance, rules))
            child.start()
            child.join()


def public() -> None:
    for name in ("nyc_map", "groceries"):
        for distance in ("average", "overlap"):
            with TemporaryDirectory() as folder:
                settings = [f"workspace={folder}", f"clustering={{distance: {distance}, matrix: 2000}}"]
                config = Path(__file__).parent.parent / f"config/public/{name}.yaml"
                result = rulemill.run(config, track=False, overrides=settings)
                ours = result.query("SELECT cluster FROM rule_clusters ORDER BY rule_id")["cluster"]
                matrix = result.query("SELECT distance * (a <> b)::INT FROM rule_distances ORDER BY a, b").to_numpy(
                    copy=True
                )
            matrix = matrix.reshape(len(ours), -1)
            linkage = AgglomerativeClustering(ours.max(), metric="precomputed", linkage="average").fit_predict(matrix)
            figures = (
                f"{silhouette_score(matrix, found, metric='precomputed'):.3f} (largest {np.bincount(found).max():,})"
                for found in (ours, linkage)
            )
            print(f"{name}, {distance}, {len(ours):,} rules in {ours.max()}:", "map {}, linkage {}".format(*figures))


if __name__ == "__main__":
    for part in (planted, speed, scale, public):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
