"""Train the networks for one target, beside their baselines."""

from rulemill.algorithms.threads import steady_blas
from rulemill.analyses.networks.comparison import TABLES, Contest
from rulemill.analyses.networks.regression import Scaling
from rulemill.config.layout import Layout
from rulemill.config.networks import Networks
from rulemill.data.variables import Values, Variables
from rulemill.tasks.hubs import all_inputs
from rulemill.tasks.job import Job


def run(job: Job, layout: Layout, target: str | None, networks: Networks, seed: int, part: str | None) -> None:
    with steady_blas:
        results = _train(job, layout, target, networks, seed, part) if part else {}
    for name in TABLES:
        job.write(name, results.get(name, []))


def _train(job: Job, layout: Layout, target: str | None, networks: Networks, seed: int, hub: str) -> dict:
    variables = Variables(job)
    values = Values(variables, job.records(layout))
    contest = Contest(job, hub, values.of(hub), seed)
    if contest.obstacle:
        return {"models": [{"target": hub, "sentence": contest.obstacle}]}

    def scaled(names: list[str]) -> tuple:
        x = values.matrix(names, contest.rows)
        scaling = Scaling.fit(names, x[contest.fitted])
        return scaling, scaling.apply(x)

    scaling, z = scaled([row["input"] for row in job.rows("hubs") if row["target"] == hub])
    contest.enter_usual(z, networks.hidden, networks.rbf)
    if {*(every := all_inputs(variables, hub, target))} - {*scaling.names}:
        contest.enter("bp_all", scaled(every)[1], networks.hidden)
    if hub in variables.items:
        contest.enter("total", values.total(variables.related(hub))[contest.rows, None])
    return contest.results(scaling, z, hub in variables.items, "bp")
