"""The original twin SVM."""

from twinopt import NonNegative
from twinopt.formulations.twin.tbsvm import TBSVM


class TWSVM(TBSVM):
    """Twin planes with a hinge loss.

        min 1/2 ||Hz||^2 + C sum xi    s.t.  xi >= 1 + Gz,  xi >= 0

    The printed dual inverts H'H, which with a kernel is always singular, and implementations add
    a small multiple of the identity. That is the dual of `TBSVM` with a small ridge, so here the
    ridge is part of the primal too. `reg=0` solves the problem as printed.

    Source: Jayadeva, Khemchandani and Chandra (2007), as printed in Ding, Zhang, Zhang and An
    (2018), equations (2) to (5). Provenance: printed.
    """

    reg: NonNegative = 1e-4
