"""Escape users' text for LaTeX."""

import re
import unicodedata

from memreel.common.log import warn

_SYMBOLS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega dagger geq leq "
    "neq approx times pm infty to mu"
)
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{
        character: f"$\\{name}$"
        for character, name in zip(
            "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ†≥≤≠≈×±∞→µ", _SYMBOLS.split(), strict=True
        )
    },
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
}
# The characters that pdflatex can typeset without a package.
_PLAIN = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿČčĚěŁłŃńŒœŘřŚśŠšŽžŻżŹź–—‘’“”…°]")


def escape_latex(text: str) -> str:
    normalised = " ".join(unicodedata.normalize("NFC", text).split())
    return "".join(_ESCAPES.get(character, character) for character in normalised)


def engine_notes(text: str) -> list[str]:
    """Warn, and return a note for the file, if pdflatex cannot typeset this text."""
    if not (unsupported := "".join(dict.fromkeys(_PLAIN.sub("", text)))):
        return []
    note = (
        f"Compile this table with xelatex or lualatex, and a font that has {unsupported[:12]} "
        r"(for Chinese, \usepackage{ctex})."
    )
    warn(note)
    return [note]
