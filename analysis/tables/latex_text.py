"""Users' text in LaTeX."""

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
# What pdflatex sets without a package.
_PLAIN = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿČčĚěŁłŃńŒœŘřŚśŠšŽžŻżŹź–—‘’“”…°]")


def in_latex(text: str) -> str:
    tidy = " ".join(unicodedata.normalize("NFC", text).split())
    return "".join(_ESCAPES.get(character, character) for character in tidy)


def engine_needed(text: str) -> list[str]:
    """Return a note for the file, if pdflatex cannot set this."""
    if not (beyond := "".join(dict.fromkeys(_PLAIN.sub("", text)))):
        return []
    note = (
        f"Compile this table with xelatex or lualatex, and a font that has {beyond[:12]} "
        r"(for Chinese, \usepackage{ctex})."
    )
    warn(note)
    return [note]
