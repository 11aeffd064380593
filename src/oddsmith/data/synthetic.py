"""Made-up card payments, for the demo and the tests."""

import numpy as np
import polars as pl

# Each level's share of payments, and what it adds to the log-odds of fraud.
_MERCHANTS = {
    "groceries": (0.4, -0.8),
    "fuel": (0.2, 0.0),
    "travel": (0.15, 0.7),
    "clothes": (0.15, 0.2),
    "electronics": (0.1, 1.5),
}
_CHANNELS = {"chip": (0.55, -1.0), "contactless": (0.2, 0.0), "online": (0.25, 1.3)}


def payments(n_rows: int, seed: int, start: str = "2024-01-01") -> pl.DataFrame:
    """Thirty days of payments with an ID, dates, numbers, text, booleans, blanks, and about 1% fraud."""
    random = np.random.default_rng(seed)

    def draw(levels: dict[str, tuple[float, float]]) -> tuple[pl.Series, np.ndarray]:
        shares, effects = np.array(list(levels.values())).T
        chosen = random.choice(len(levels), n_rows, p=shares)
        return pl.Series(list(levels)).gather(chosen), effects[chosen]

    (merchant, by_merchant), (channel, by_channel) = draw(_MERCHANTS), draw(_CHANNELS)
    amount = random.lognormal(3.8, 1.1, n_rows).round(2)
    distance = random.exponential(25, n_rows).round(1)
    card_age = random.integers(1, 120, n_rows)
    abroad, unlocated = random.random(n_rows) < 0.06, random.random(n_rows) < 0.04
    by_place = np.where(unlocated, 2.0, 0.03 * distance) + 2.0 * abroad
    log_odds = -5.8 + by_merchant + by_channel + by_place + 0.003 * amount - 0.02 * card_age
    return pl.DataFrame(
        {
            "payment_id": f"P{seed}-" + pl.int_range(n_rows, eager=True).cast(pl.String).str.zfill(7),
            "date": np.datetime64(start) + np.sort(random.integers(0, 30, n_rows)),
            "amount": amount,
            "merchant": merchant,
            "channel": channel,
            "km_from_home": pl.Series(np.where(unlocated, np.nan, distance), nan_to_null=True),
            "card_age_months": card_age,
            "abroad": abroad,
            "fraud": (log_odds + random.logistic(size=n_rows) > 0).astype(np.int64),
        }
    )
