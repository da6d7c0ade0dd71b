from sklearn.utils.estimator_checks import check_estimator
from variant_cases import VARIANTS, each, of_kind

import twinopt


@each(of_kind(twinopt.Regressor, twinopt.JointClassifier))
def test_estimator_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@each(VARIANTS)
def test_verify_passes(model):
    verification = twinopt.verify(type(model), effort=0.1)
    assert verification.ok, verification
