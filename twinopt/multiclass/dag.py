"""The directed acyclic graph of pairwise contests."""

from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from typing import Annotated, Any, ClassVar, Literal

from twinopt.data.parameters import Range
from twinopt.families.binary import Plan
from twinopt.multiclass import geometry
from twinopt.multiclass.hierarchy import Hierarchy, check_order, class_list, contest
from twinopt.multiclass.paths import Elimination, MultiPath
from twinopt.multiclass.whitening import Whitening


@dataclass(repr=False, eq=False)
class DAG(Hierarchy):
    """Trained as one-versus-one; a sample meets K - 1 pairs, each of which removes a class.

    Source: Platt, Cristianini and Shawe-Taylor (2000), as described in Ding, Zhang, Zhang and An
    (2018). The variants are reconstructed from that survey's prose: "separability" after Chen and
    Ji, "mahalanobis" after Zhang and Ding, and `confidence` with "gap" after Li Kan et al.

    Parameters
    ----------
    model : formulation
        It is never fitted or changed. Search its parameters as `model__C` and so on.
    order : list of classes, "gap" or "separability", optional
        The first and last of the remaining classes meet. By default the list is heaviest first.
        "gap" fills it from both ends with the classes whose least enclosing balls are farthest
        from the others. With "separability" there is no list: the most separable pair meets.
    metric : "euclidean" or "mahalanobis"
        "mahalanobis" whitens the samples by the training covariance, in front of the kernel.
    confidence : float in [0, 1]
        Where |d_i - d_j| / (d_i + d_j) is below this, a sample follows both branches. The leaf
        with the largest product of q_i = d_j / (d_i + d_j) along its path wins.

    Attributes
    ----------
    classes_, certificate_, sides_, nodes_
    order_ : ndarray or None
        The list of classes; None for "separability".
    """

    _: KW_ONLY
    order: Any = None
    metric: Literal["euclidean", "mahalanobis"] = "euclidean"
    confidence: Annotated[float, Range(0, 1, "[]")] = 0.0

    _sets_classes_in_pairs: ClassVar[bool] = True

    def _is_ordered_by(self, name: str) -> bool:
        return isinstance(self.order, str) and self.order == name

    def check_parameters(self) -> None:
        super().check_parameters()
        check_order(self.order, ("gap", "separability"))
        if self.confidence and self._is_ordered_by("separability"):
            raise ValueError(
                'confidence needs a list of classes, such as order="gap": with "separability" '
                "the paths do not merge, and their number is exponential."
            )
        if self.metric == "mahalanobis" and self.model.kernel == "precomputed":
            raise ValueError('metric="mahalanobis" needs the features, not a precomputed kernel.')
        if self.metric == "mahalanobis" and getattr(self.model.kernel, "needs_raw_rows", False):
            raise ValueError(
                'metric="mahalanobis" whitens the rows in front of the kernel, and the group of '
                f"{type(self.model.kernel).__name__} acts on rows as they were given. Use "
                'metric="euclidean", or put VirtualSV around a DAG with a plain kernel.'
            )

    def row_transform(self) -> Any:
        return Whitening.of if self.metric == "mahalanobis" else None

    def _eliminations(self, plan: Plan) -> Elimination:
        data, size = plan.training, len(plan.training.classes)
        if self._is_ordered_by("separability"):
            self.order_ = None
            merit = geometry.settled(1 / geometry.separability(data))
            pairs = sorted(combinations(data.order.tolist(), 2), key=lambda pair: merit[pair])
        else:
            codes = class_list(self.order, data)
            if self._is_ordered_by("gap"):
                codes = codes[::2] + codes[1::2][::-1]
            self.order_ = data.classes[codes]
            widths = range(size - 1, 0, -1)
            pairs = [pair for width in widths for pair in zip(codes, codes[width:], strict=False)]
        contests = [contest(self.model, plan, [one], [other]) for one, other in pairs]
        if self.confidence:
            return MultiPath(size, contests, codes, self.confidence)
        return Elimination(size, contests)
