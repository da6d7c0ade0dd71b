"""What is printed is what a paper would print, and TeX takes it."""

import re
import shutil
import subprocess
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import textbook
from hypothesis import given, settings
from problems import problems
from typed import plain, squeezed

from benchmarks.pinball import PinballTSVM
from benchmarks.textbook_problems import PROBLEMS, stated
from twinopt import derive_dual, formulations, latex
from twinopt.formulations import SVM, TBSVM, TWSVM, SVMPlus
from twinopt.printing.derivation import derivation

MODELS = [getattr(formulations, name)() for name in formulations.__all__]


DUALS = {
    "linear_program": "max_y b'y; s.t. c - A'y >= 0",
    "quadratic_program": (
        "max_lambda -b'lambda - 1/2 (q + A'lambda)' P^-1 (q + A'lambda); s.t. lambda >= 0"
    ),
    "lasso": "max_theta -b'theta - 1/2 |theta|^2; s.t. |A'theta|_infty <= lambda",
    "ridge": "max_theta -b'theta - 1/4 |theta|^2 - 1/4lambda |A'theta|^2",
    "support_vector_regression": (
        "max_alpha,alpha^* (y - varepsilon e)'alpha - (y + varepsilon e)'alpha^*"
        "- 1/2 |X'(alpha^* - alpha)|^2; s.t. e'(alpha^* - alpha) = 0 [-b];"
        "0 <= alpha <= Ce; 0 <= alpha^* <= Ce"
    ),
    "logistic_regression": (
        "max_theta -theta'log(1/C theta) - C(e - 1/C theta)'log(e - 1/C theta)"
        "- 1/2 |X'(y odot theta)|^2; s.t. 0 <= theta <= Ce"
    ),
    "maximum_entropy": (
        "min_lambda,nu b'lambda + nu + e'exp(-A'lambda - nu e - e); s.t. lambda >= 0"
    ),
    "chebyshev_fit": "max_theta -b'theta; s.t. A'theta = 0 [-x]; |theta|_1 <= 1",
    "huber_fit": (
        "max_alpha -b'alpha - 1/4 |alpha|^2; s.t. A'alpha = 0 [-x]; -2Me <= alpha <= 2Me"
    ),
    "robust_linear_program": (
        "max_lambda,theta -d lambda; s.t. c + lambda a + P'theta = 0 [-x]; lambda >= 0;"
        "|theta|_2 <= lambda"
    ),
    "portfolio": (
        "min_nu,lambda nu + 1/4gamma (nu e - lambda - mu)' Sigma^-1 (nu e - lambda - mu);"
        "s.t. lambda >= 0"
    ),
    "semidefinite_program": "max_y_1,y_2 b_1y_1 + b_2y_2; s.t. C - y_1A_1 - y_2A_2 succeq 0",
    "max_cut_relaxation": "min_nu e'nu; s.t. Diag(nu) - C succeq 0",
    "least_norm": "max_nu -b'nu; s.t. |A'nu|_2 <= 1",
}


@pytest.mark.parametrize("name", DUALS)
def test_textbook_duals(name):
    assert plain(latex(derive_dual(getattr(textbook, name)()))) == squeezed(DUALS[name])


def test_each_part_of_a_model():
    shown = derivation(TBSVM(C=3.0))
    assert plain(shown.primal).startswith(
        squeezed("min_z,xi 1/2|Hz|^2 + fracreg2|z|^2 + Ce'xi; s.t. e + Gz <= xi [alpha]; xi >= 0")
    )
    assert plain(shown.dual) == squeezed(
        "max_alpha e'alpha - 1/2 alpha'G (H'H + reg I)^-1 G'alpha; s.t. 0 <= alpha <= Ce"
    )
    assert plain(shown.lagrangian) == squeezed(
        "L = fracreg2|z|^2 + 1/2|Hz|^2 + Ce'xi + alpha'(Gz - xi + e) - lambda'xi;"
        "with alpha >= 0, lambda >= 0"
    )
    assert plain(shown.kkt) == squeezed(
        "nabla_z L = reg z + H'Hz + G'alpha = 0; nabla_xi L = Ce - alpha - lambda = 0;"
        "and alpha >= 0, xi - Gz - e >= 0, alpha'(xi - Gz - e) = 0;"
        "lambda >= 0, xi >= 0, lambda'xi = 0"
    )
    assert plain(shown.recovery) == squeezed("z = -(H'H + reg I)^-1 G'alpha; xi = (Gz + e)_+")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (PinballTSVM(), "G'((1 + tau)alpha - C tau e); s.t. 0 <= alpha <= Ce"),
        (SVM(), "e'alpha - 1/2 |X'(y odot alpha)|^2; s.t. y'alpha = 0 [b]"),
        (
            SVMPlus(),
            "e'(alpha - C^*e + beta_1) = 0 [b^*_1]; y'alpha = 0 [b]; 0 <= alpha <= cap",
        ),
        (SVMPlus(spaces=[[0], [1]], C_star=[1, 2]), "e'(alpha - C^*_2 e + beta_2) = 0"),
        (TWSVM(reg=0), "G (H'H)^-1 G'"),
    ],
)
def test_models_show_parameters_by_name(model, expected):
    before = repr(model)
    assert squeezed(expected) in plain(derivation(model).dual)
    assert repr(model) == before


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_no_number_of_the_made_up_data_shows(model):
    assert not re.search(r"\d\d|\d\.\d", str(derivation(model)))


def test_arrays_are_named_by_their_entries_or_given_letters():
    data, target = np.random.default_rng(0).normal(size=(5, 3)), np.arange(5.0)
    x = cp.Variable(3, name="x")
    problem = cp.Problem(cp.Minimize(cp.norm1(data @ x - target)))
    assert plain(latex(problem, {"G": data, "h": target, "n": 1})) == "min_x|Gx-h|_1"
    assert plain(latex(problem)) == squeezed(
        "min_x |Ax - c|_1; where A in mathbbR^5times3, c in mathbbR^5"
    )


def test_two_constants_with_one_name_are_told_apart():
    x, (first, second) = (
        cp.Variable(2, name="x"),
        (cp.Constant(np.array([1, v]), "c") for v in (2, 3)),
    )
    problem = cp.Problem(cp.Minimize(first @ x), [second @ x >= 1])
    assert plain(latex(problem)) == squeezed("min_x c'x; s.t. c_1'x >= 1")


def test_sums_of_ones_of_different_sizes_do_not_cancel():
    w, b = cp.Variable(3, name="w"), cp.Variable(name="b")
    X, G = textbook.X, cp.Constant(np.arange(12.0).reshape(4, 3), "G")
    cost = cp.sum_squares(w) + cp.square(b) + cp.sum(X @ w + b + 1) - cp.sum(G @ w + b + 1)
    shown = derivation(cp.Problem(cp.Minimize(cost), [b >= 0]))
    assert "2b+5-lambda=0" in plain(shown.kkt)


def awkward():
    x, price = cp.Variable(2, name="top_5%"), cp.Parameter(name=r"\input{x}", value=2, nonneg=True)
    return cp.Problem(cp.Minimize(price * cp.sum_squares(x)), [(x >= 1).set_label("my_$^&#~")])


def test_names_stay_text():
    shown = str(derivation(awkward()))
    for text in (
        r"top\_5\%",
        r"{\backslash}\text{input\{x\}}",
        r"\text{my\_\$}\hat{\ }\text{\&\#}{\sim}",
    ):
        assert text in shown
    assert r"\input" not in shown


def test_notebooks_display_maths():
    problem = textbook.lasso()
    assert derive_dual(problem)._repr_latex_() == f"$${latex(derive_dual(problem))}$$"
    shown = derivation(problem)
    assert all(part in shown._repr_latex_() for part in (shown.primal, shown.dual, shown.kkt))


def test_the_parts_come_in_a_papers_order():
    shown = derivation(SVM())
    parts = (shown.primal, shown.lagrangian, shown.kkt, shown.dual, shown.recovery, shown.kernel)
    for text in (shown.document(), shown._repr_latex_()):
        places = list(map(text.index, parts))
        assert places == sorted(places)


def test_both_planes_are_shown_where_they_differ():
    first, second = plain(derivation(TBSVM(C2=3.0)).dual).split("Problem2")
    assert "<=Ce" in first and "<=C_2e" in second


def test_anything_else_is_refused():
    with pytest.raises(TypeError, match="cvxpy Problem or a twinopt model"):
        latex("min x")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_everything_compiles(tmp_path):
    shown = [derivation(problem()) for problem in (*textbook.TEXTBOOK, awkward)]
    shown += map(derivation, [*MODELS, TBSVM(C2=2.0), *map(stated, PROBLEMS)])

    @settings(max_examples=20)
    @given(problems(curved=True))
    def add_random(problem):
        shown.append(derivation(problem))

    add_random()
    first = replace(shown[0], title="50% of_it")
    document = first.document().replace(str(first), "\n\n".join(map(str, [first, *shown])))
    (tmp_path / "all.tex").write_text(document)
    command = [
        "pdflatex",
        "-halt-on-error",
        "-interaction=batchmode",
        "-no-shell-escape",
        "all.tex",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "all.pdf").stat().st_size > 0
