"""The one owner of whatever a sub-problem can leave for another."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from twinopt.data.samples import Samples
from twinopt.data.training import Scope
from twinopt.fitting.tracing import ByReads
from twinopt.numerics.store import Store


@dataclass
class Reuse:
    """Work that is shared by the sub-problems of a fit, or by many fits to one training set.

    A formulation declares nothing to get it. Each thing is keyed on all that it was made from.

    Attributes
    ----------
    statements : ByReads, optional
        Block forms, by the blocks' sizes and the parameters that were read. They hold no data, so
        a search may pass them on to another fold or kernel. With None, each is stated anew.
    solutions : ByReads, optional
        Solutions, by the blocks themselves and the parameters that were read.
    store : Store
        Scopes and the solver's factors.
    starts : dict
        Where the solver last ended, by the name of the sub-problem.
    """

    statements: ByReads | None = None
    solutions: ByReads | None = None
    store: Store = field(default_factory=Store)
    starts: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def for_search(cls, statements: ByReads, floats: float) -> "Reuse":
        """For many fits to one training set, which may keep that many floats of factors."""
        return cls(statements, ByReads(), Store(floats))

    def scope(self, blocks: Iterable[Samples]) -> Scope:
        """That of these blocks, with all the rows that have no target."""
        blocks = list(blocks)
        training = blocks[0].training
        within = training.codes < 0
        for block in blocks:
            within[block.rows] = True
        key = (training, within.tobytes())
        return self.store.get(key, lambda: Scope(training, np.flatnonzero(within)))
