"""Name the faulty parts of a wrong dual that no single change repairs.

Tilting the primal gives true multipliers, which the dual must admit and value rightly. Tilting the
dual gives points that it admits, which the derived dual must admit too.
"""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from twinopt.checking.comparison import Judgement
from twinopt.checking.diagnosis_terms import Term, wrong_terms
from twinopt.checking.links import Evidence, Link, Matching, compatible
from twinopt.checking.opening import ELEMENTWISE, INEQUALITIES
from twinopt.checking.reading import Reading
from twinopt.checking.report import Finding
from twinopt.checking.tilts import Compiled, Solved, Tilt, Variant, picking, pulled, relaxed
from twinopt.checking.trees import summands
from twinopt.checking.wording import Wording
from twinopt.printing.derived import derive_dual

_PAIRS_OF_TILTS = 7
_ACCURATE = 1e-5

Breaches = dict[cp.Constraint, float]


class LinkedDual:
    """A dual, as a function of the primal's multipliers."""

    def __init__(self, dual: Compiled, columns: np.ndarray, scale: np.ndarray, unit: float) -> None:
        self.dual, self.columns, self.scale, self.unit = dual, columns, scale, unit
        form = dual.form
        self.free = np.ones(len(form.c))
        self.free[columns] = 0
        self.linear = np.arange(len(form.b)) < form.dims.zero + form.dims.nonneg
        self.settled = self.linear & (abs(form.A) @ self.free == 0)  # by the multipliers alone
        self.pick = sp.diags_array(scale) @ picking(columns, len(form.c))
        self.rows = {c: rows for c, rows in dual.rows.items() if isinstance(c, ELEMENTWISE)}
        self.domain = self.without(None)

    def without(self, constraint: cp.Constraint | None) -> Variant:
        """The dual's domain, less one constraint."""
        form = self.dual.form
        kept = np.ones(len(form.b))
        kept[self.rows.get(constraint, [])] = 0
        changes = {"P": 0 * form.P, "c": 0 * form.c, "offset": 0.0}
        domain = Variant(form, A=sp.csc_array(sp.diags_array(kept) @ form.A), **changes)
        domain.b = np.where(kept, form.b, self._always_true)
        return domain

    def _nearest(self, domain: Variant, centre: np.ndarray) -> Solved:
        return pulled(domain, self.pick, Tilt(centre, self.unit**2)).solve()

    @property
    def _always_true(self) -> np.ndarray:
        """The right sides that make empty linear rows hold."""
        return 1.0 * (np.arange(len(self.linear)) >= self.dual.form.dims.zero)

    def admitted(self, domain: Variant, centres: list[np.ndarray]) -> list[np.ndarray]:
        solutions = [self._nearest(domain, centre) for centre in centres]
        return [
            self.scale * s.x[self.columns] for s in solutions if s.certificate.error < _ACCURATE
        ]

    def _placed(self, multipliers: np.ndarray) -> np.ndarray:
        x = np.zeros(len(self.free))
        x[self.columns] = multipliers / self.scale
        return x

    def breaches(self, multipliers: np.ndarray) -> Breaches:
        """The constraints that exclude these multipliers, and by how much."""
        form, x = self.dual.form, self._placed(multipliers)
        size = max(np.abs(multipliers).max(), self.unit)
        excess = form.outside(form.b - form.A @ x) * self.settled
        excess[
            excess <= 1e-6 * (abs(form.A) @ self._placed(size * self.scale / abs(self.scale)))
        ] = 0
        found = {c: excess[rows].max() for c, rows in self.rows.items() if excess[rows].any()}
        if found or self.settled.all():
            return found
        nearest = self._nearest(self.domain, multipliers)
        if not nearest.certificate.error < _ACCURATE:
            return {}
        distance = np.abs(self.scale * nearest.x[self.columns] - multipliers).max()
        if distance <= 2e-4 * size:
            return {}
        prices = self.dual.result(nearest).found.dual_vars
        pull = {
            constraint: np.abs(np.concatenate([np.ravel(part) for part in _parts(price)])).max()
            for constraint in self.dual.problem.constraints
            if (price := prices.get(constraint.id)) is not None
            and not self.settled[self.rows.get(constraint, slice(None))].all()
        }
        return {c: distance for c, force in pull.items() if force > 1e-2 * max(pull.values())}

    def completed(self, multipliers: np.ndarray) -> dict[int, cp.Constant] | None:
        """Values for all variables: these multipliers, and the best of the others given them."""
        form, x, free = self.dual.form, self._placed(multipliers), sp.diags_array(self.free)
        rounding = 1e-9 * self.linear * self._always_true * (abs(form.A) @ np.abs(x))
        rest = Variant(
            form,
            A=sp.csc_array(form.A @ free),
            b=np.where(self.settled, self._always_true, form.b - form.A @ x + rounding),
            P=sp.csc_array(free @ form.P @ free + sp.diags_array(1 - self.free)),
            c=self.free * (form.c + form.P @ x),
        ).solve()
        if not rest.certificate.error < _ACCURATE:
            return None
        values = self.dual.result(rest._replace(x=x + self.free * rest.x)).found.primal_vars
        return {id(v): cp.Constant(values[v.id]) for v in self.dual.problem.variables()}

    def terms(self, points: list[dict[int, cp.Constant]], say: Wording) -> list[Term]:
        return [
            Term(
                term,
                -self.dual.form.sense * np.ravel([term.tree_copy(point).value for point in points]),
                say(term),
            )
            for term in summands(self.dual.problem.objective.args[0])
        ]


def _parts(price: object) -> list:
    return price if isinstance(price, list) else [price]


def _derived(primal: Compiled, links: list[Link], unit: float) -> LinkedDual:
    """The derived dual, with each linked multiplier as a variable."""
    labels: dict[cp.Constraint, str] = {}
    taken = {constraint.label for constraint in primal.problem.constraints}
    for link in links:
        constraint = link.multiplier.parts[0].written
        label = constraint.label or link.variable.parts[0].name()
        while label in labels.values() or (label in taken and not constraint.label):
            label += "_"
        labels[constraint] = label
    constraints = [
        c.copy().set_label(labels[c]) if c in labels else c for c in primal.problem.constraints
    ]
    derived = derive_dual(cp.Problem(primal.problem.objective, constraints))
    variables, ties = [], []
    for label in labels.values():
        multiplier = derived.multipliers[label]
        if not isinstance(multiplier, cp.Variable):
            ties.append((variable := cp.Variable(multiplier.shape, label)) == multiplier)
            multiplier = variable
        variables.append(multiplier)
    compiled = Compiled(cp.Problem(derived.objective, derived.constraints + ties), as_dual=True)
    places_of = {variable.id: columns for variable, columns in compiled.columns.items()}
    columns = np.concatenate([places_of[variable.id] for variable in variables])
    return LinkedDual(compiled, columns, np.ones(len(columns)), unit)


def _excluding(dual: LinkedDual, points: list[np.ndarray]) -> Breaches:
    """Each constraint that excludes some point, with its breach at the first such point."""
    found: Breaches = {}
    for point in points:
        found = dual.breaches(point) | found
    return found


def _true_points(
    reading: Reading, centres: list[np.ndarray]
) -> tuple[list[np.ndarray], list[float]]:
    """Multipliers that the primal allows, the optimal ones first, and the dual function there."""
    primal, tilts = reading.primal, reading.tilts
    points, values = [tilts.optimal], [primal.optimum.value]
    for step in tilts.step * np.array([1, 1e-2, 1e-4]):
        for centre in centres:
            if (solved := relaxed(primal, reading.priced, Tilt(centre, step))).certificate.ok:
                points.append(reading.priced @ solved.z)
                values.append(solved.value + np.sum((points[-1] - centre) ** 2) / (2 * step))
        # On points that hardly differ, any term could explain the error.
        if np.ptp(points, axis=0).max() > 0.5 * tilts.unit:
            break
    return points, values


def _is_direct(link: Link) -> bool:
    """Whether it takes entries of one variable for the multiplier of one stated constraint."""
    (place, *others), count = link.multiplier.parts, link.multiplier.size
    single = link.multiplier.matrix.nnz == link.variable.matrix.nnz == count
    stated = place.kind in ("constraint", "bound") and not others
    return single and stated and not np.any(link.offset) and (count > 1 or link.is_named)


def diagnose(judged: Judgement) -> tuple[list[Finding], list[str]]:
    """The findings, and notes on what they assume."""
    primal, dual, say = judged.primal, judged.dual, judged.wording
    links = judged.reading.links if judged.reading else Matching(primal, dual, False).plain
    links = compatible([link for link in links if _is_direct(link) and not link.is_obscure])
    if not links:
        advice = (
            "No single change repairs the dual. For a list of its faults, label the primal's "
            "constraints and give the dual's variables the same names."
        )
        return [], [advice]
    guesses = [
        f"This takes `{say(link.variable.parts[0])}` for the multiplier of "
        f"`{say(link.multiplier.parts[0].written)}`."
        for link in links
        if link.evidence > Evidence.NAME
    ]
    signs = [links] if judged.reading else [links, list(map(_turned, links))]
    readings = [Reading(primal, dual, links) for links in signs]
    return _faults(min(readings, key=_breaches_at_optimum), say), guesses


def _turned(link: Link) -> Link:
    """Authors differ on the sign of an equality's multiplier."""
    is_equality = not isinstance(link.multiplier.parts[0].constraint, INEQUALITIES)
    return link._replace(scale=-link.scale) if is_equality else link


def _written(reading: Reading) -> LinkedDual:
    return LinkedDual(reading.dual, reading.pick.indices, reading.pick.data, reading.tilts.unit)


def _breaches_at_optimum(reading: Reading) -> int:
    return len(_written(reading).breaches(reading.tilts.optimal))


def _faults(reading: Reading, say: Wording) -> list[Finding]:
    unit, centres = reading.tilts.unit, reading.tilts.centres(_PAIRS_OF_TILTS)
    written = _written(reading)
    derived = _derived(reading.primal, reading.links, unit)
    points, values = _true_points(reading, centres)
    findings = _violated(written, points, say) + _missing(written, derived, centres, say)
    completions = [(written.completed(point), derived.completed(point)) for point in points]
    usable = [index for index, pair in enumerate(completions) if all(pair)]
    if len(usable) > 3:
        ours, theirs = zip(*(completions[index] for index in usable), strict=True)
        truth = np.take(values, usable)
        findings += wrong_terms(
            truth, written.terms(list(ours), say), derived.terms(list(theirs), say)
        )
    return findings


def _violated(written: LinkedDual, points: list[np.ndarray], say: Wording) -> list[Finding]:
    at_optimum = written.breaches(points[0])
    return [
        Finding(
            "violated",
            constraint,
            f"The primal's true multipliers violate `{say(constraint)}`, by {breach:.4g}."
            if constraint in at_optimum
            else f"`{say(constraint)}` cuts off multipliers that the primal allows, though not "
            "the optimal ones.",
        )
        for constraint, breach in (_excluding(written, points[1:]) | at_optimum).items()
    ]


def _missing(
    written: LinkedDual, derived: LinkedDual, centres: list[np.ndarray], say: Wording
) -> list[Finding]:
    missing = _excluding(derived, written.admitted(written.domain, centres))
    findings = [
        Finding("missing", c, f"The dual does not enforce the derived dual's `{say(c)}`.")
        for c in missing
    ]
    for constraint in written.rows if missing else ():
        # A sound constraint, taken away, would let some further true one be broken.
        freed = written.admitted(written.without(constraint), centres[-6:])
        if freed and _excluding(derived, freed).keys() <= missing.keys():
            message = f"`{say(constraint)}` stands in its place, and is not the same."
            findings.append(Finding("loose", constraint, message))
    return findings
