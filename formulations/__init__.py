"""The catalogue: one file per model, each written as a user would write it."""

from twinopt.formulations.many_classes.l1_mbsvm import L1MBSVM
from twinopt.formulations.many_classes.lap_lst_ksvc import LapLSTKSVC
from twinopt.formulations.many_classes.lst_ksvc import LSTKSVC
from twinopt.formulations.many_classes.mbsvm import MBSVM
from twinopt.formulations.many_classes.modified_mbsvm import ModifiedMBSVM
from twinopt.formulations.many_classes.nhcmc import NHCMC
from twinopt.formulations.many_classes.twin_ksvc import TwinKSVC
from twinopt.formulations.privileged.one_class_svm_plus import OneClassSVMPlus
from twinopt.formulations.privileged.svm_plus import SVMPlus
from twinopt.formulations.privileged.twin_svm_plus import TwinSVMPlus
from twinopt.formulations.projection.lsptsvm import LSPTSVM
from twinopt.formulations.projection.ptsvm import PTSVM
from twinopt.formulations.sphere.thksvm import THKSVM
from twinopt.formulations.sphere.twin_hypersphere import TwinHypersphere
from twinopt.formulations.svm import SVM
from twinopt.formulations.twin.lap_twsvm import LapTWSVM
from twinopt.formulations.twin.lstsvm import LSTSVM
from twinopt.formulations.twin.smooth_twsvm import SmoothTWSVM
from twinopt.formulations.twin.tbsvm import TBSVM
from twinopt.formulations.twin.twsvm import TWSVM
from twinopt.formulations.twin.wltsvm import WLTSVM

__all__ = [
    "L1MBSVM",
    "LSPTSVM",
    "LSTKSVC",
    "LSTSVM",
    "MBSVM",
    "NHCMC",
    "PTSVM",
    "SVM",
    "TBSVM",
    "THKSVM",
    "TWSVM",
    "WLTSVM",
    "LapLSTKSVC",
    "LapTWSVM",
    "ModifiedMBSVM",
    "OneClassSVMPlus",
    "SVMPlus",
    "SmoothTWSVM",
    "TwinHypersphere",
    "TwinKSVC",
    "TwinSVMPlus",
]
