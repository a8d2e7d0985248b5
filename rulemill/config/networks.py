"""Networks that predict a count or a measurement."""

from typing import Annotated, Literal

from pydantic import Field

from rulemill.config.values import Auto, Names, Number, Section, Share, Switch


class Rbf(Section, frozen=True):
    centres: Auto[Annotated[int, Field(ge=1, le=2_000)]] = None
    """The number of Gaussian units. auto: one for each record, up to 300."""
    solver: Literal["direct", "momentum"] = "direct"
    """How the output weights are found. momentum is the paper's descent, which the four keys below steer."""
    rate: Annotated[Number, Field(gt=0)] = 0.01
    """The learning rate. One that would diverge is lowered."""
    momentum: Annotated[Share, Field(lt=1)] = 0.9
    """The share of each step that carries on into the next."""
    goal: Annotated[Number, Field(ge=0)] = 1e-4
    """The mean squared error to stop at, with the target scaled to [0, 1]."""
    max_steps: Annotated[int, Field(ge=1, le=1_000_000)] = 5_000
    """The most steps."""


class Networks(Section, frozen=True):
    min_support: Annotated[Share, Field(gt=0)] = 0.1
    """For the one-to-one rules that select hubs and their inputs."""
    min_confidence: Share = 0.9
    """For the same rules."""
    targets: Names = ()
    """Items or numeric columns to predict, in place of the hubs."""
    inputs: Names = ()
    """What `targets` follow from. By default what the rules select, or else all counts, numbers and categories."""
    hidden: Auto[Annotated[int, Field(ge=1, le=500)]] = None
    """The units of the hidden layer."""
    rbf: Switch[Rbf] = None
    """Also fit an RBF network, if this key is present."""
