"""Fitted weights as a person would write them: `a - b / 5`, not `0.9998 * a - 0.2003 * b`."""

from __future__ import annotations

import numpy as np

ROUNDING_COST = 1.3  # A weight is rounded if the squared error grows no more than this.


def round_weights(terms: np.ndarray, target: np.ndarray) -> list[float]:
    """Least-squares weights, each in turn moved to the roundest number that fits about as well."""
    terms, target = terms - terms.mean(axis=0), target - target.mean()
    lengths = np.maximum(np.sqrt((terms**2).sum(axis=0)), 1e-150)
    unit = terms / lengths
    inverse = np.linalg.inv(unit.T @ unit + 1e-14 * np.eye(len(lengths)))
    weights = np.linalg.lstsq(unit, target, rcond=None)[0]
    allowance = (ROUNDING_COST - 1) * ((target - unit @ weights) ** 2).sum() + 1e-22 * (target @ target)
    rounded = []
    for k, length in enumerate(lengths):
        variance = max(inverse[k, k], 1e-300)
        rounded.append(round_number(weights[k] / length, np.sqrt(allowance * variance) / length))
        weights = weights + inverse[k] / variance * (rounded[-1] * length - weights[k])
        inverse = inverse - np.outer(inverse[k], inverse[k]) / variance
    return rounded


def round_number(number: float, slack: float) -> float:
    """The simplest number within `slack`: whole, one over a whole number, or with few digits."""
    if not np.isfinite(number) or abs(number) <= slack:
        return 0.0
    whole = round(number) if abs(number) < 100 else 0
    inverse = 1 / round(1 / number) if 1e-4 < abs(number) < 1 else 0
    short = [float(f"{number:.{digits}g}") for digits in range(1, 16)]
    guesses = [guess for guess in (whole, inverse * (abs(number) > 0.07), *short[:2], inverse) if guess]
    # A number that is not round anyway may as well be precise.
    close = [guess for guess in guesses if abs(guess - number) <= slack]
    return float([*close, *(guess for guess in short if abs(guess - number) <= slack / 30), number][0])


def is_round(number: float) -> bool:
    return number == float(f"{number:.2g}") or abs(1 / number - round(1 / number)) < 1e-9


def _number(number: float) -> str:
    return f"{number:.15g}"


def _times(weight: float, text: str) -> str:
    if weight == 1:
        return text
    if 0 < weight < 1 and abs(1 / weight - round(1 / weight)) < 1e-9:
        return f"{text} / {round(1 / weight)}"
    return f"{_number(weight)} * {text}"


def sum_text(constant: float, weights: list[float], texts: list[str]) -> str:
    parts = [(weight < 0, _times(abs(weight), text)) for weight, text in zip(weights, texts, strict=True)]
    parts += [(constant < 0, _number(abs(constant)))] if constant else []
    text = " ".join(f"{'-' if negative else '+'} {part}" for negative, part in sorted(parts, key=lambda part: part[0]))
    return text[2:] if text[0] == "+" else "-" + text[2:]


def product_text(factor: float, powers: list[float], texts: list[str]) -> str:
    def raised(text: str, power: float) -> str:
        exponent = f"(1 / {round(1 / power)})" if power in (1 / 3, 1 / 6) else _number(power)
        return text if power == 1 else f"sqrt({text})" if power == 0.5 else f"{text} ** {exponent}"

    pairs = list(zip(texts, powers, strict=True))
    above = " * ".join(raised(text, power) for text, power in pairs if power >= 0)
    below = "".join(f" / {raised(text, -power)}" for text, power in pairs if power < 0)
    return (_times(factor, above) if above else _number(factor)) + below
