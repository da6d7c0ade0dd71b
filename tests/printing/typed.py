"""LaTeX in a form that a test can spell out."""

import re


def plain(tex):
    """LaTeX as it would be typed in an email."""
    tex = re.sub(
        r"\\(begin|end)\{aligned\}|\\(left|right|q?quad|text|operatorname|mathcal|,)|&", "", tex
    )
    tex = re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"\1/\2", tex.replace(r"\mathbf{1}", "e"))
    for old, new in {r"^{\top}": "'", r"\lVert": "|", r"\rVert": "|", r"\\": ";"}.items():
        tex = tex.replace(old, new)
    return re.sub(r"[\\{}\s]", "", tex.replace(r"\le", "<=").replace(r"\ge", ">="))


def squeezed(text):
    return text.replace(" ", "")
