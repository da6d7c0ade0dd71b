from published import MultiTaskTSVM

from twinopt.verification import check_problem


def test_a_task_with_no_row_in_a_block_is_checked_like_any_other():
    for problem in MultiTaskTSVM(kernel="linear").problems([[0.0, 0], [0, 2]], [2, 3]):
        assert check_problem(problem).ok
