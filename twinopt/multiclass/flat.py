"""The strategies that consult every sub-problem."""

from typing import ClassVar

from twinopt.families.binary import Plan, all_vs_one, one_vs_all, one_vs_one
from twinopt.families.twin import AllVsOneFamily, PairRestClassifier
from twinopt.fitting.classifier import Rule
from twinopt.multiclass.strategy import Strategy


class OneVsOne(Strategy):
    """A binary model for each pair of classes; most votes wins, then the least summed distance.

    Source: Knerr et al. (1990), as printed in Ding, Zhang, Zhang and An (2018).

    Parameters
    ----------
    model : formulation
        It is never fitted or changed. Search its parameters as `model__C` and so on.

    Attributes
    ----------
    classes_, certificate_, sides_
    """

    _sets_classes_in_pairs: ClassVar[bool] = True

    def arrange(self, plan: Plan) -> Rule:
        if isinstance(self.model, PairRestClassifier):  # whose pairs may abstain
            return self.model.arrange(plan)
        return one_vs_one(self.model, plan)


class OneVsAll(Strategy):
    """One surface near each class and far from all others; the nearest wins.

    That is K planes, where scikit-learn's `OneVsRestClassifier` would fit K pairs. With
    `distance="auto"`, three or more planes are compared by |f|, which is 1 on every margin.

    Source: Ding, Zhang, Zhang and An (2018), equations (11) and (16).

    Parameters
    ----------
    model : formulation
        It is never fitted or changed. Search its parameters as `model__C` and so on.

    Attributes
    ----------
    classes_, certificate_, sides_
    """

    def arrange(self, plan: Plan) -> Rule:
        return one_vs_all(self.model, plan)


class AllVsOne(Strategy):
    """One surface far from each class and near all others; the farthest wins.

    Source: Yang, Shao and Zhang (2013), as printed in Ding, Zhang, Zhang and An (2018).

    Parameters
    ----------
    model : formulation
        It is never fitted or changed. Search its parameters as `model__C` and so on.

    Attributes
    ----------
    classes_, certificate_, sides_
    """

    def arrange(self, plan: Plan) -> Rule:
        if isinstance(self.model, AllVsOneFamily):  # which may refine the rule
            return self.model.arrange(plan)
        return all_vs_one(self.model, plan)
