import cvxpy as cp
import numpy as np
import pytest

from twinopt import FormulationError, check_dual

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(14, 3))
y = np.sign(X[:, 0] + 0.7 * RANDOM.normal(size=14))
SEPARATED = X + 2 * y[:, None]


def svm(X=X, C=2.0, label="alpha"):
    w, b, xi = cp.Variable(3, name="w"), cp.Variable(name="b"), cp.Variable(14, name="xi")
    margin = (cp.multiply(y, X @ w + b) >= 1 - xi).set_label(label)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), [margin, xi >= 0])


def svm_dual(X=X, C=2.0, half=0.5, without=None, extra=0, name="alpha"):
    alpha = cp.Variable(14, name=name)
    parts = {"floor": alpha >= 0, "cap": alpha <= C, "balance": y @ alpha == 0}
    value = cp.sum(alpha) - half * cp.sum_squares(X.T @ cp.multiply(y, alpha)) + extra
    kept = [part.set_label(label) for label, part in parts.items() if label != without]
    return cp.Problem(cp.Maximize(value), kept)


def test_a_right_dual_is_verified_with_every_bound_active():
    primal = svm()
    report = check_dual(primal, svm_dual())
    assert report.ok and report.tilts >= 6 and list(report.bounds.values()) == [True, True]
    assert report.primal == pytest.approx(primal.solve(cp.CLARABEL), rel=1e-6)
    assert report.gap < 1e-8 and report.slackness < 1e-8


def test_the_problems_keep_their_values():
    primal, dual = svm(), svm_dual(C=1.0)
    primal.solve(cp.SCS)
    values = [v.value.copy() for v in primal.variables()]
    prices = [c.dual_value.copy() for c in primal.constraints]
    assert not check_dual(primal, dual).ok
    assert all((v.value == old).all() for v, old in zip(primal.variables(), values, strict=True))
    assert all((c.dual_value == p).all() for c, p in zip(primal.constraints, prices, strict=True))
    assert dual.status is None and dual.variables()[0].value is None


@pytest.mark.parametrize(
    ("dual", "side", "kind", "text"),
    [
        (svm_dual(C=1.0), "strong duality", "violated", "cap: alpha <= 1"),
        (svm_dual(C=4.0), "weak duality", "loose", "cap: alpha <= 4"),
        (svm_dual(without="cap"), "weak duality", "missing", "alpha <= 2"),
        (svm_dual(without="balance"), "weak duality", "missing", "== 0"),
        (svm_dual(half=1.0), "strong duality", "factor", "multiplied by 0.5"),
        (svm_dual(half=0.495), "weak duality", "factor", "multiplied by 1.01"),
        (svm_dual(half=-0.5), "convex", "curvature", "has the wrong sign"),
        (svm_dual(half=0), "weak duality", "missing term", "sum_squares"),
        (svm_dual(half=1.0, name="a"), "strong duality", "factor", "multiplied by 0.5"),
    ],
)
def test_a_fault_is_named(dual, side, kind, text):
    report = check_dual(svm(), dual)
    assert report.verdict == "wrong" and side in report.summary
    assert [f for f in report.findings if f.kind == kind and text in f.message]
    assert len(report.findings) == 1


def test_a_fault_is_named_without_any_label():
    w, b, xi = cp.Variable(3), cp.Variable(), cp.Variable(14, nonneg=True)
    margin = cp.multiply(y, X @ w + b) >= 1 - xi
    primal = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * cp.sum(xi)), [margin])
    report = check_dual(primal, svm_dual(half=1.0))
    assert [finding.factor for finding in report.findings] == [pytest.approx(0.5)]


@pytest.mark.parametrize("C", [50.0, 99.0, 101.0])
def test_a_wrong_bound_is_found_though_it_is_inactive(C):
    report = check_dual(svm(SEPARATED, 100.0), svm_dual(SEPARATED, C))
    assert report.gap < 1e-8 and not report.ok
    assert "cap" in [finding.part.label for finding in report.findings]


def test_a_maximisation_has_a_minimisation_as_its_dual():
    A, b, c = RANDOM.uniform(1, 2, (5, 3)), np.arange(3.0, 8), np.array([1, 1.1, 0.9])
    x, price = cp.Variable(3, nonneg=True), cp.Variable(5, nonneg=True, name="price")
    primal = cp.Problem(cp.Maximize(c @ x), [(A @ x <= b).set_label("price")])
    assert check_dual(primal, cp.Problem(cp.Minimize(b @ price), [A.T @ price >= c])).tilts
    wrong = check_dual(primal, cp.Problem(cp.Minimize(b @ price / 2), [A.T @ price >= c]))
    assert "weak duality" in wrong.summary and wrong.findings[0].factor == pytest.approx(2)


def test_a_cone_in_the_dual_is_checked():
    x, nu, b = cp.Variable(14), cp.Variable(3, name="nu"), np.array([1.0, -2, 0.5])
    primal = cp.Problem(cp.Minimize(cp.norm(x)), [(X.T @ x == b).set_label("nu")])
    assert check_dual(primal, cp.Problem(cp.Maximize(-b @ nu), [cp.norm(X @ nu) <= 1])).tilts
    ball = (cp.norm(X @ nu) <= 0.9).set_label("ball")
    wrong = check_dual(primal, cp.Problem(cp.Maximize(-b @ nu), [ball]))
    assert ("violated", "ball") in [(f.kind, f.part.label) for f in wrong.findings]


@pytest.mark.parametrize(("cap", "ok"), [(30.0, True), (29.0, False)])
def test_the_textbook_dual_of_regression_may_cap_each_side_alone(cap, ok):
    target = X @ [1, 2, 3] / 10
    w, xi = cp.Variable(3), cp.Variable(14, nonneg=True)
    miss = target - X @ w
    sides = [(miss <= 0.1 + xi).set_label("a"), (-miss <= 0.1 + xi).set_label("b")]
    primal = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 30 * cp.sum(xi)), sides)
    a, b = (cp.Variable(14, name=name, bounds=[0, cap]) for name in "ab")
    value = target @ (a - b) - 0.1 * cp.sum(a + b) - cp.sum_squares(X.T @ (a - b)) / 2
    report = check_dual(primal, cp.Problem(cp.Maximize(value)))
    assert report.gap < 1e-8 and report.ok == ok


def test_a_loss_without_constraints_is_compared_away_from_the_optimum():
    w, b = cp.Variable(3), cp.Variable()
    hinge = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
    primal = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * hinge))
    report = check_dual(primal, svm_dual())
    assert report.ok and report.tilts
    assert "should be `alpha <= 2`" in str(check_dual(primal, svm_dual(C=1.0)))


def test_a_singular_quadratic_form_in_a_constraint():
    for seed in range(8):
        rows = np.random.default_rng(seed).integers(-2, 3, (14, 3)).astype(float)
        alpha, height = cp.Variable(14, name="alpha", bounds=[0, 2]), cp.Variable()
        form = cp.quad_form(cp.multiply(y, alpha), cp.psd_wrap(rows @ rows.T))
        dual = cp.Problem(cp.Maximize(cp.sum(alpha) - height / 2), [form <= height, y @ alpha == 0])
        assert check_dual(svm(rows), dual).ok


@pytest.mark.parametrize(("error", "verdict"), [(1e-6, "undecided"), (1.0, "wrong")])
def test_a_matrix_indefinite_by_rounding_is_undecided(error, verdict):
    alpha = cp.Variable(14, name="alpha", bounds=[0, 2])
    form = cp.quad_form(cp.multiply(y, alpha), cp.psd_wrap(X @ X.T - error * np.eye(14)))
    dual = cp.Problem(cp.Maximize(cp.sum(alpha) - form / 2), [y @ alpha == 0])
    assert check_dual(svm(), dual).verdict == verdict


def test_a_dual_in_another_order_is_verified():
    z, xi = cp.Variable(3), cp.Variable(14, nonneg=True)
    hinge = (xi >= 1 + X @ z).set_label("alpha")
    primal = cp.Problem(cp.Minimize(cp.sum_squares(z) / 2 + 0.01 * cp.sum(xi)), [hinge])
    alpha = cp.Variable(14, name="alpha", bounds=[0, 0.01])  # all optimal ones are at the cap
    dual = cp.Problem(cp.Maximize(cp.sum(alpha) - cp.sum_squares(X[::-1].T @ alpha) / 2))
    assert check_dual(primal, dual).ok


def test_problems_without_an_optimum_are_undecided():
    x, a = cp.Variable(), cp.Variable(2, nonneg=True)
    infeasible = cp.Problem(cp.Minimize(x), [x >= 1, x <= 0])
    report = check_dual(infeasible, cp.Problem(cp.Maximize(a[0]), [a[0] - a[1] == 1]))
    assert report.verdict == "undecided" and not report.ok and "infeasible" in str(report)


def test_names_stay_text_in_html():
    page = check_dual(svm(label="<b>"), svm_dual(C=1.0, name="<b>"))._repr_html_()
    assert "&lt;b&gt; &lt;= 1" in page and "<b>" not in page


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="dual must be a cvxpy Problem"):
        check_dual(svm(), None)
    with pytest.raises(FormulationError, match="not convex"):
        check_dual(cp.Problem(cp.Maximize(cp.square(cp.Variable()))), svm_dual())


def bounded_svm(radius):
    primal = svm()
    ball = (cp.norm(primal.var_dict["w"]) <= radius).set_label("ball")
    return cp.Problem(primal.objective, [*primal.constraints, ball])


def test_a_constraint_that_is_out_of_reach_and_unpriced_is_undecided():
    report = check_dual(bounded_svm(1e3), svm_dual())
    assert report.verdict == "undecided" and "ball: norm(w) <= 1000" in str(report)


def test_an_unpriced_constraint_within_reach_is_wrong():
    report = check_dual(bounded_svm(6.0), svm_dual())
    assert report.gap < 1e-8 and report.verdict == "wrong"


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("price", [40.0, 80.0])
def test_the_price_of_an_inactive_constraint_is_tested(labelled, price):
    primal = svm(label="alpha" * labelled)
    limit = (primal.var_dict["w"] <= 40).set_label("mu" * labelled)
    primal = cp.Problem(primal.objective, [*primal.constraints, limit])
    alpha, mu = cp.Variable(14, "alpha", bounds=[0, 2]), cp.Variable(3, "mu", nonneg=True)
    cost = price * cp.sum(mu) + cp.sum_squares(X.T @ cp.multiply(y, alpha) - mu) / 2
    report = check_dual(primal, cp.Problem(cp.Maximize(cp.sum(alpha) - cost), [y @ alpha == 0]))
    assert report.ok == (price == 40)
    assert [finding.factor for finding in report.findings] == [0.5] * (price == 80)


def test_a_bound_that_the_others_imply_is_noted():
    dual = svm_dual()
    dual = cp.Problem(dual.objective, [*dual.constraints, cp.sum(dual.variables()[0]) <= 30])
    report = check_dual(svm(), dual)
    assert report.ok and report.notes == ["`sum(alpha) <= 30` follows from the other constraints."]


def test_a_finding_uses_the_names_given():
    (finding,) = check_dual(svm(), svm_dual(without="balance"), {"X": X, "y": y}).findings
    assert finding.message == "The dual lacks the constraint `y @ alpha == 0`."


def test_the_correction_repairs_the_dual():
    dual = svm_dual(C=1.3)
    (finding,) = check_dual(svm(), dual).findings
    kept = [constraint for constraint in dual.constraints if constraint is not finding.part]
    assert check_dual(svm(), cp.Problem(dual.objective, [*kept, finding.correction])).ok


def test_two_slips_are_both_listed():
    report = check_dual(svm(), svm_dual(C=1.0, half=1.0))
    assert sorted(finding.kind for finding in report.findings) == ["factor", "violated"]


def test_a_dual_that_minimises_by_mistake_is_told_so():
    dual = svm_dual()
    report = check_dual(svm(), cp.Problem(cp.Minimize(dual.objective.args[0]), dual.constraints))
    assert [finding.message for finding in report.findings] == [
        "The objective should be maximised, not minimised."
    ]


def test_a_dual_whose_curvature_is_unknown_is_not_called_wrong():
    dual = svm_dual()
    alpha = dual.variables()[0]
    hidden = cp.log(cp.exp(dual.objective.args[0]))
    report = check_dual(svm(), cp.Problem(cp.Maximize(hidden), [alpha >= 0]))
    assert report.verdict == "undecided" and "curvature" in str(report)


@pytest.mark.parametrize("radius", [30.0, 100.0, 300.0])
def test_an_unpriced_constraint_that_only_far_tilts_reach_does_not_pass(radius):
    primal = svm(SEPARATED, 10.0)
    limit = primal.var_dict["w"] <= radius
    primal = cp.Problem(primal.objective, [*primal.constraints, limit])
    assert not check_dual(primal, svm_dual(SEPARATED, 10.0)).ok
