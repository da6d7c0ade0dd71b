"""The share of textbook problems whose dual prints in the problem's own letters.

python -m benchmarks.printed_duals
"""

from collections import Counter

import twinopt
from benchmarks.textbook_problems import PROBLEMS, stated

OWN, NAMED, GENERIC = "in its own letters", "with a conjugate left by name", "in generic letters"


def verdict(name):
    dual = twinopt.latex(twinopt.derive_dual(stated(name)))
    return GENERIC if "in conic form" in dual else NAMED if "convex conjugate" in dual else OWN


def main():
    verdicts = {name: verdict(name) for name in PROBLEMS}
    for kind, count in Counter(verdicts.values()).most_common():
        names = [name for name in verdicts if verdicts[name] == kind != OWN]
        print(f"{count} of {len(verdicts)} ({count / len(verdicts):.0%}) {kind}", *names)


if __name__ == "__main__":
    main()
