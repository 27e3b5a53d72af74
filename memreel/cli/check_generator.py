"""`memreel check-generator`"""

from collections.abc import Sequence

from memreel.cli.check_memory import check
from memreel.doctor.contracts import generator_checks


def main(arguments: Sequence[str]) -> int:
    return check("generator", generator_checks, arguments)
