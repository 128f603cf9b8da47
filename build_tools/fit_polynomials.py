"""Fits the polynomials of Kiln's math functions, and writes xla/codegen/math/coefficients.h.

Each fit minimises the largest relative error of the finished function. Coefficients are rounded one at a
time, from the lowest, and those that remain are refitted to make up for it.

    python build_tools/fit_polynomials.py
"""

import math
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal, getcontext, localcontext
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

HEADER = Path(__file__).parent.parent / "xla/codegen/math/coefficients.h"
Function = Callable[[Decimal], Decimal]
Rounding = Callable[[Decimal], float]
getcontext().prec = 60


def to_single(value: Decimal) -> float:
    return float(np.float32(float(value)))


def power_series(coefficient: Callable[[int], Decimal], terms: int = 70) -> Function:
    coefficients = [coefficient(k) for k in range(terms)]
    return lambda x: evaluate(coefficients, x)


def evaluate(coefficients: list[Decimal], x: Decimal) -> Decimal:
    result = Decimal(0)
    for coefficient in reversed(coefficients):
        result = result * x + coefficient
    return result


def compute_pi() -> Decimal:
    """To 400 digits, by Machin's formula."""
    with localcontext(prec=400):
        atan_ratio = power_series(lambda k: Decimal((-1) ** k) / (2 * k + 1), terms=300)
        return 16 * atan_ratio(Decimal(1) / 5**2) / 5 - 4 * atan_ratio(Decimal(1) / 239**2) / 239


PI = compute_pi()


def minimax(basis: NDArray[np.float64], target: NDArray[np.float64]) -> NDArray[np.float64]:
    """Lawson's algorithm: least squares, reweighted towards the points with the largest errors."""
    orthogonal, triangle = np.linalg.qr(basis)
    weights = np.ones_like(target)
    for _ in range(40):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(orthogonal * root[:, None], target * root)[0]
        weights *= np.abs(orthogonal @ solution - target) + 1e-100
        weights = weights / weights.max() + 1e-12
    return np.asarray(np.linalg.solve(triangle, solution), dtype=np.float64)


@dataclass
class Problem:
    function: Function
    low: float
    high: float
    weight: Callable[[float], float]  # From an error in `function` to the relative error of the result.

    def fit(self, count: int, rounding: Rounding = float) -> tuple[list[float], float]:
        """The coefficients, lowest first, and the error that they leave."""
        points = self.low + (self.high - self.low) * (1 - np.cos(np.pi * (np.arange(160) + 0.5) / 160)) / 2
        samples = [(Decimal(x), self.function(Decimal(x))) for x in points]
        weights = np.array([self.weight(x) for x in points])
        basis = np.vander(points, count, increasing=True) * weights[:, None]
        coefficients = [Decimal(0)] * count

        def errors() -> NDArray[np.float64]:
            return weights * np.array([float(y - evaluate(coefficients, x)) for x, y in samples])

        # The solver works in f64, so it solves for corrections, and goes over the whole fit twice.
        for first in [0, *range(count)]:
            for k, correction in enumerate(minimax(basis[:, first:], errors()), first):
                coefficients[k] += Decimal(correction)
            coefficients[first] = Decimal(rounding(coefficients[first]))
        return [float(c) for c in coefficients], float(np.abs(errors()).max())


def declare(name: str, values: list[float], remark: str = "") -> str:
    literals = textwrap.indent(textwrap.fill(", ".join(map(repr, values)), 104), "    ")
    return f"inline constexpr double {name}[] = {{{f'  // {remark}' if remark else ''}\n{literals}}};"


def polynomials() -> Iterator[str]:
    def define(name: str, problem: Problem, count: int, rounding: Rounding = float) -> str:
        coefficients, error = problem.fit(count, rounding)
        return declare(name, coefficients, f"Error 2^{math.log2(error):.1f}.")

    def alternating(denominator: Callable[[int], int], first_sign: int) -> Function:
        return power_series(lambda k: Decimal(first_sign * (-1) ** k) / denominator(k))

    yield "\n// exp(r) = 1 + r + r^2 P(r), for |r| <= log(2) / 2."
    exp = Problem(power_series(lambda k: Decimal(1) / math.factorial(k + 2)), -0.3467, 0.3467, abs)
    yield define("kExpF32", exp, 5, to_single)
    yield define("kExpF64", exp, 11)

    yield "\n// log(1 + f) = f + f^2 P(f), for 1 + f within a factor of sqrt(2) of one."
    yield define("kLogF32", Problem(alternating(lambda k: k + 2, -1), -0.293, 0.4143, abs), 9, to_single)
    yield "\n// 2 atanh(s) = 2 s + s^3 P(s^2), for s = f / (2 + f)."
    atanh = Problem(power_series(lambda k: Decimal(2) / (2 * k + 3)), 0, 0.02944, lambda z: z / 2)
    yield define("kLogF64", atanh, 7)
    yield "\n// 2 atanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2)."
    atanh = Problem(power_series(lambda k: Decimal(2) / (2 * k + 5)), 0, 0.02944, lambda z: z * z / 2)
    yield define("kLongLogF64", atanh, 8)

    yield "\n// sin(r) = r + r^3 P(r^2), for |r| <= pi / 4. Both are evaluated in f64."
    sin = Problem(alternating(lambda k: math.factorial(2 * k + 3), -1), 0, 0.617, abs)
    yield define("kSinF32", sin, 4)
    yield define("kSinF64", sin, 7)
    yield "\n// cos(r) = 1 - r^2 / 2 + r^4 P(r^2)."
    cos = Problem(alternating(lambda k: math.factorial(2 * k + 4), 1), 0, 0.617, lambda z: z * z)
    yield define("kCosF32", cos, 3)
    yield define("kCosF64", cos, 6)

    yield "\n// atan(t) = t + t^3 P(t^2), for |t| <= tan(pi / 8)."
    atan = Problem(alternating(lambda k: 2 * k + 3, -1), 0, 0.1716, abs)
    yield define("kAtanF32", atan, 5, to_single)
    yield define("kAtanF64", atan, 11)

    yield "\n// cbrt(m) = P(m), for m within a factor of sqrt(8) of one."
    cbrt = Problem(lambda m: (m.ln() / 3).exp(), 0.353, 2.83, lambda m: 1 / math.cbrt(m))
    yield define("kCbrt", cbrt, 7, to_single)


def erf_table(name: str, pieces_per_unit: float, count: int, rounding: Rounding) -> Iterator[str]:
    ratio = power_series(lambda k: Decimal((-1) ** k) / (math.factorial(k) * (2 * k + 1)), terms=200)

    def fit_piece(piece: int) -> tuple[list[float], float]:
        def tail(t: Decimal) -> Decimal:
            x = (piece + t) / Decimal(pieces_per_unit)
            return 16 * (2 * x * ratio(x * x) / PI.sqrt() - min(x, Decimal(1)))

        def weight(t: float) -> float:
            return 1 / (16 * math.erf((piece + t) / pieces_per_unit))

        if piece > 0:
            return Problem(tail, -0.5, 0.5, weight).fit(count, rounding)
        rest, error = Problem(lambda t: tail(t) / t, 0, 0.5, lambda t: t * weight(t)).fit(count - 1, rounding)
        return [0.0, *rest], error

    pieces, errors = zip(*map(fit_piece, range(16)), strict=True)
    yield f"inline constexpr double {name}PiecesPerUnit = {pieces_per_unit};"
    rows = [value for row in zip(*pieces, strict=True) for value in row]
    yield declare(name, rows, f"Error 2^{math.log2(max(errors)):.1f}.")


def split(value: Decimal, *widths: int) -> list[float]:
    """Positive parts with the given numbers of bits, whose sum is close to the value."""
    parts = []
    for width in widths:
        unit = Decimal(2) ** (math.frexp(value)[1] - width)
        parts.append(float(value // unit * unit))
        value -= Decimal(parts[-1])
    return parts


def two_over_pi_digits(count: int) -> list[float]:
    with localcontext(prec=400):
        rest, digits = 2 / PI, [0.0]
        for _ in range(count):
            digits.append(float(round(rest)))
            rest = (rest - round(rest)) * 2**26
        return digits


def sections() -> Iterator[str]:
    yield "// Written by build_tools/fit_polynomials.py. Coefficients are listed from the lowest degree."
    yield "#pragma once\n\n// clang-format off\nnamespace kiln::coefficients {"
    yield from polynomials()
    yield "\n// erf(x) = min(x, 1) + P_k(t) / 16, where x PiecesPerUnit = k + t, |t| <= 1/2 and 0 <= k < 16."
    yield "// Each run of 16 holds one coefficient of all the polynomials."
    yield from erf_table("kErfF32", 3.5, 6, to_single)
    yield from erf_table("kErfF64", 2.5, 14, float)
    yield "\n// Constants as sums. Each part but the last is short enough for its multiples to be exact."
    yield declare("kLn2F32", split(Decimal(2).ln(), 15, 24))
    yield declare("kLn2F64", split(Decimal(2).ln(), 41, 53))
    yield declare("kQuarterPiF32", split(PI / 4, 21, 24))
    yield declare("kQuarterPiF64", split(PI / 4, 50, 53))
    yield declare("kHalfPiInTwo", split(PI / 2, 33, 53))
    yield declare("kHalfPiInFour", split(PI / 2, 33, 33, 33, 53))
    yield "\n// Signed digits in base 2^26. The second is the units."
    yield declare("kTwoOverPi", two_over_pi_digits(47))
    yield "\n}  // namespace kiln::coefficients\n"


def main() -> None:
    HEADER.write_text("\n".join(sections()))


if __name__ == "__main__":
    main()
