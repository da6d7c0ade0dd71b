from benchmarks.sweep import FAULTS, outcome


def test_a_slice_of_the_sweep_gives_certified_results_or_clear_errors():
    outcomes = {seed: outcome(seed) for seed in range(200, 300)}
    assert {seed: text for seed, text in outcomes.items() if text.startswith(FAULTS)} == {}
    assert list(outcomes.values()).count("certified; agrees") > 80
