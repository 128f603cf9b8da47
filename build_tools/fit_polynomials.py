"""Fits the polynomials of Kiln's math functions, and writes xla/codegen/math/coefficients.h.

Each fit minimises the largest relative error of the finished function. Coefficients are rounded one at a
time, from the lowest, and those that remain are refitted to make up for it.

    python build_tools/fit_polynomials.py
"""

import math
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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

    def declare(self, name: str, count: int, rounding: Rounding = float) -> str:
        coefficients, error = self.fit(count, rounding)
        return declare(name, coefficients, f"Error 2^{math.log2(error):.1f}.")


def declare(name: str, values: list[float], remark: str = "") -> str:
    literals = textwrap.indent(textwrap.fill(", ".join(map(repr, values)), 104), "    ")
    return f"inline constexpr double {name}[] = {{{f'  // {remark}' if remark else ''}\n{literals}}};"


def polynomials() -> Iterator[str]:
    def alternating(denominator: Callable[[int], int], first_sign: int) -> Function:
        return power_series(lambda k: Decimal(first_sign * (-1) ** k) / denominator(k))

    yield "\n// exp(r) = 1 + r + r^2 P(r), for |r| <= log(2) / 2."
    exp = Problem(power_series(lambda k: Decimal(1) / math.factorial(k + 2)), -0.3467, 0.3467, abs)
    yield exp.declare("kExpF32", 5, to_single)
    yield replace(exp, low=-0.352, high=0.352).declare("kExpF64", 11)  # With room for Pow's correction.

    yield "\n// log(1 + f) = f + f^2 P(f), for 1 + f in [45/64, 45/32)."
    yield Problem(alternating(lambda k: k + 2, -1), -19 / 64, 13 / 32, abs).declare("kLogF32", 9, to_single)

    yield "\n// sin(r) = r + r^3 P(r^2), for |r| <= pi / 4. Both are evaluated in f64."
    sin = Problem(alternating(lambda k: math.factorial(2 * k + 3), -1), 0, 0.617, abs)
    yield sin.declare("kSinF32", 4)
    yield sin.declare("kSinF64", 7)
    yield "\n// cos(r) = 1 - r^2 / 2 + r^4 P(r^2)."
    cos = Problem(alternating(lambda k: math.factorial(2 * k + 4), 1), 0, 0.617, lambda z: z * z)
    yield cos.declare("kCosF32", 3)
    yield cos.declare("kCosF64", 6)

    yield "\n// atan(t) = t + t^3 P(t^2), for |t| <= tan(pi / 8)."
    atan = Problem(alternating(lambda k: 2 * k + 3, -1), 0, 0.1716, abs)
    yield atan.declare("kAtanF32", 5, to_single)
    yield atan.declare("kAtanF64", 11)

    yield "\n// cbrt(m) = P(m), for m in [45/128, 45/16)."
    cbrt = Problem(lambda m: (m.ln() / 3).exp(), 45 / 128, 45 / 16, lambda m: 1 / math.cbrt(m))
    yield cbrt.declare("kCbrt", 7, to_single)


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


def log_table() -> Iterator[str]:
    reciprocals, ends = [], []
    for piece in range(16):
        scale = 1 if piece < 7 else 1 / 2
        low, middle, high = (scale * (1 + (piece + offset) / 16) for offset in (-0.5, 0, 0.5))
        low = 63 / 64 if piece == 0 else low
        # The nearest to the middle's reciprocal that has few enough bits for m c - 1 to be exact.
        for steps in (128 * scale, 64 * scale, 32 * scale):
            reciprocal = round(steps / middle) / steps
            piece_ends = [low * reciprocal - 1, high * reciprocal - 1]
            if max(map(abs, piece_ends)) <= 2 * scale / steps:
                break
        else:
            raise ValueError(f"no exact reduction for piece {piece}")
        reciprocals.append(reciprocal)
        ends += piece_ends
    logs = [-Decimal(reciprocal).ln() for reciprocal in reciprocals]
    highs = [round(log * 2**41) / 2**41 for log in logs]
    yield declare("kLogReciprocals", reciprocals)
    yield declare("kLogHighs", highs, "Multiples of the last place of kLn2F64[0].")
    yield declare("kLogLows", [float(log - Decimal(high)) for log, high in zip(logs, highs, strict=True)])
    tail = Problem(
        power_series(lambda k: Decimal((-1) ** k) / (k + 3)), min(ends), max(ends), lambda r: r * r
    )
    yield tail.declare("kLogF64", 9)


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
    yield "#pragma once\n\n// clang-format off\nnamespace kiln::math {"
    yield from polynomials()
    yield "\n// log(m) = -log(c) + r - r^2 / 2 + r^3 P(r), where r = m c - 1. The top four bits of"
    yield "// m's fraction, rounded, pick c and the two parts of -log(c)."
    yield from log_table()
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
    yield "\n}  // namespace kiln::math\n"


def main() -> None:
    HEADER.write_text("\n".join(sections()))


if __name__ == "__main__":
    main()
