"""The lines of a derivation: the dual, the KKT conditions and the recovery formulas."""

from collections import Counter

import cvxpy as cp

from twinopt.duality.cone_reader import shaped
from twinopt.duality.conic import ConicDual
from twinopt.duality.derive import LagrangeDual
from twinopt.duality.elimination import Elimination
from twinopt.duality.lagrangian import Lagrangian, unused
from twinopt.duality.optimality import Conditions
from twinopt.errors import NotBlockForm
from twinopt.printing.algebra import stacked
from twinopt.printing.formula import Formula, Symbol, added
from twinopt.printing.layout import (
    Line,
    Relation,
    constraint_lines,
    headed,
    listed,
    problem_lines,
    relation,
)
from twinopt.printing.notation import rank
from twinopt.printing.symbols import SymbolReader, Symbols
from twinopt.printing.transcription import Transcriber
from twinopt.printing.typesetting import bracketed, name_tex, signed_terms, tex
from twinopt.solvers.cones import ConicForm

_L = r"\mathcal{L}"
_CONES = {
    "zero": r"\{0\}",
    "nonneg": r"\mathbb{R}_{+}",
    "soc": r"\mathcal{Q}",
    "psd": r"\mathbb{S}_{+}",
    "exp": r"\mathcal{K}_{\exp}",
    "power": r"\mathcal{K}_{\text{pow}}",
}


def derived_lines(
    notation: Transcriber, primal: cp.Problem
) -> tuple[dict[str, list[Line]], Elimination | None]:
    """Each part that follows from the primal, by name; and the dual, unless it is the conic one."""
    symbols = Symbols(notation)
    try:
        parts = Elimination(SymbolReader(notation).read(primal), primal, symbols)
    except NotBlockForm:
        parts = None
    if parts is None:
        return _conic_lines(notation, ConicDual(primal).form), None
    notation.taken |= parts.lagrangian.taken
    _explain_added(notation, parts.lagrangian)
    dual = problem_lines(notation, LagrangeDual(primal, parts), derived=True)
    unfolded = SymbolReader(notation).read(primal, keep_slacks=True)
    conditions = Conditions(unfolded, primal, parts, symbols)
    notation.taken |= conditions.lagrangian.taken
    _explain_added(notation, conditions.lagrangian)
    lines = {
        "lagrangian": _lagrangian_lines(notation, conditions),
        "kkt": _condition_lines(notation, conditions),
        "dual": dual,
        "recovery": recovery_lines(notation, parts),
    }
    return lines, parts


def _explain_added(notation: Transcriber, lagrangian: Lagrangian) -> None:
    for id_ in lagrangian.unknowns.keys() - lagrangian.program.variables.keys():
        symbol = name_tex(lagrangian.unknowns[id_].name())
        notation.meanings[symbol] = r"\text{ is a variable added to bound a maximum}"


def _lagrangian_lines(notation: Transcriber, conditions: Conditions) -> list[Line]:
    sense = Formula.number(conditions.lagrangian.program.sense)
    value = sense @ added(map(notation.expression, conditions.terms))
    domain = [" ".join(line) for line in constraint_lines(notation, conditions.domain, True)]
    return [
        (f"{_L} =", signed_terms(value)),
        *headed(r"\text{with}", [listed(domain)] * bool(domain)),
    ]


def _condition_lines(notation: Transcriber, conditions: Conditions) -> list[Line]:
    sense = Formula.number(conditions.lagrangian.program.sense)
    lines: list[Line] = [
        (
            rf"\nabla_{{{tex(notation.leaf(variable))}}} {_L} =",
            Relation(sense @ notation.expression(zero.args[0]), "=", Formula()).pieces(),
        )
        for variable, zero in conditions.stationarity.items()
    ]
    others = []
    for constraints in conditions.blocks:
        stated = constraint_lines(notation, constraints, derived=True)
        others.append(listed([" ".join(line) for line in stated]) if stated[1:] else stated[0])
    return [*lines, *headed(r"\text{and}", others)]


def _multiplier_of(notation: Transcriber, constraint: cp.Constraint) -> tuple[int, list[str]]:
    """The sign between the constraint's multiplier and that of its printed form, and that form."""
    if type(constraint) is cp.SOC:
        parts = ", ".join(tex(notation.entries(arg)) for arg in constraint.args)
        cone = rf"{bracketed(parts)} \in \mathcal{{Q}} \text{{, the second-order cone}}"
        return 1, [r"\text{the vector multiplier of }", cone]
    stated = relation(notation, constraint, derived=True)
    assert stated is not None
    sign = stated.sign if stated.operator == "=" else 1
    return sign, [r"\text{the multiplier of }", "{" + " ".join(stated.pieces()) + "}"]


def recovery_lines(
    notation: Transcriber, parts: Elimination, only: list[int] | None = None
) -> list[Line]:
    """For all the primal's variables, or `only` those with these ids."""
    lines: list[list[str]] = []
    prices: list[list[str]] = []
    meanings = {price.id: _multiplier_of(notation, c) for c, price in parts.prices.items()}

    def written(value: cp.Expression, names: dict[int, str]) -> Formula:
        for price in value.parameters():
            symbol = Symbol(True, "name", names[price.id], is_matrix=rank(value.shape) == 2)
            own = (Formula.vector if price.size > 1 else Formula.scalar)(symbol)
            notation.leaves[price.id] = Formula.number(meanings[price.id][0]) @ own
        return notation.expression(value)

    for ids, value in parts.recovery:
        if only is not None and not set(ids) & set(only):
            continue
        variables = [parts.lagrangian.unknowns[id_] for id_ in ids]
        left = stacked([[notation.entries(variable)] for variable in variables], 1)
        if len(ids) == 1:
            left, value = notation.leaf(variables[0]), shaped(value, variables[0].shape)
        used = [price.id for price in value.parameters()]
        if (alone := tex(written(value, dict.fromkeys(used, "?")))) in ("?", "-?"):
            minus = r"\text{minus }" if alone == "-?" else ""
            lines.append([f"{tex(left)} = {minus}", *meanings[used[0]][1]])
            continue
        names = {id_: name_tex(unused("pi", notation.taken, len(used) > 1)) for id_ in used}
        prices += [[name + r" \text{ is }", *meanings[id_][1]] for id_, name in names.items()]
        lines.append(Relation(left, "=", written(value, names)).pieces())
    if only is None:
        lines += _slack_lines(notation, parts) + _folded_lines(notation, parts)
    return [*headed("", lines), *headed(r"\text{where}", prices)]


def _folded_lines(notation: Transcriber, parts: Elimination) -> list[list[str]]:
    """The labelled multipliers that are not variables of the dual."""
    lagrangian = parts.lagrangian
    folded = lagrangian.labels - {variable.name() for variable in lagrangian.variable.values()}
    return [
        [name_tex(label), *Relation(Formula(), "=", notation.expression(value)).pieces()[1:]]
        for label, value in parts.multipliers().items()
        if label in folded
    ]


def _slack_lines(notation: Transcriber, parts: Elimination) -> list[list[str]]:
    """The primal's own slacks, and those of the reader's that they depend on."""
    lagrangian, lines = parts.lagrangian, []
    for id_, pieces in parts.program.slacks:
        if id_ in lagrangian.unknowns:
            variable, values = lagrangian.unknowns[id_], list(map(lagrangian.at_unknowns, pieces))
            value = shaped(cp.maximum(*values) if values[1:] else values[0], variable.shape)
            lines.append(
                Relation(notation.leaf(variable), "=", notation.expression(value)).pieces()
            )
    return lines


def _cone_product(form: ConicForm, with_sizes: bool) -> str:
    counts = Counter[str]()
    for kind, rows, parameter in form.cones():
        is_linear = kind in ("zero", "nonneg")
        size = parameter if kind == "psd" else rows.shape[0 if is_linear else 1]
        cone = _CONES[kind] + f"^{{{size}}}" * (with_sizes and kind != "exp")
        counts[cone] += 1 if is_linear else len(rows)
    factors = [
        cone if count == 1 else rf"({cone})^{{{count if with_sizes else 'n'}}}"
        for cone, count in counts.items()
    ]
    return r" \times ".join(factors) or r"\{0\}"


def _conic_lines(notation: Transcriber, form: ConicForm) -> dict[str, list[Line]]:
    """cvxpy's conic form keeps no names, so it is stated in letters of its own."""
    A, b, c, P, x, z, u = (rf"\bar{{{letter}}}" for letter in "AbcPxzu")
    curved, constant = bool(form.P.count_nonzero()), r" + \bar{d}" * bool(form.offset)

    def square(sign: str, vector: str) -> str:
        return rf" {sign} \frac{{1}}{{2}} {vector}^{{\top}} {P} {vector}" * curved

    def balance(vector: str) -> str:
        return rf"{A}^{{\top}} {z} + {c}" + f" + {P} {vector}" * curved + " = 0"

    sense, value = r"\max", rf"-{b}^{{\top}} {z}{square('-', u)}{constant}"
    cost = rf"\min\, {c}^{{\top}} {x}{square('+', x)}{constant}"
    if form.sense < 0:
        sense, value, cost = r"\min", "-" + bracketed(value), "{-}" + bracketed(cost)
    slack, priced = rf"{b} - {A} {x}", rf"{z} \in \mathcal{{K}}^{{*}}"
    feasible = rf"{slack} \in \mathcal{{K}}"
    dual = [
        (f"{sense}_{{{z + (', ' + u) * curved}}}", [value]),
        *headed(r"\text{s.t.}", [[balance(u)], [priced]]),
        (
            r"\text{where}",
            [r"\text{the primal, in conic form, is }", cost, r"\text{ s.t. }", feasible],
        ),
        ("", [r"\mathcal{K} =", _cone_product(form, not notation.is_generic)]),
    ]
    complementary = rf"{z}^{{\top}} ({slack}) = 0"
    value = rf"{c}^{{\top}} {x}{square('+', x)}{constant} - {z}^{{\top}} ({slack})"
    gradient = rf"\nabla_{{{x}}} {_L} ="
    return {
        "lagrangian": [(f"{_L} =", [value]), (r"\text{with}", [priced]), *dual[-2:]],
        "kkt": [(gradient, [balance(x)]), ("", listed([priced, feasible, complementary]))],
        "dual": dual,
        "recovery": [
            ("", [rf"{x} = \text{{minus the multiplier of }} {balance(u)}"]),
            ("", [rf"\text{{The primal's variables are entries of }} {x}."]),
        ],
    }
