"""The 20 columns of the benchmarks' table, as a schema has them. Peers read their rules here."""


def _within(type_: str, minimum: float, maximum: float, **more: object) -> dict[str, object]:
    return {"type": type_, "minimum": minimum, "maximum": maximum, **more}


def _one_of(prefix: str, count: int) -> dict[str, object]:
    return {"type": "string", "enum": [f"{prefix}-{number}" for number in range(count)]}


COLUMNS: dict[str, dict] = {
    "order_id": {"type": "integer", "role": "id", "unique": True},
    "tracking": {"type": "string", "role": "metadata", "pattern": "TR[0-9]{10}"},
    "placed_at": {"type": "timestamp"},
    "items": _within("integer", 1, 99),
    "stars": _within("integer", 1, 5),
    "earlier_orders": _within("integer", 0, 2000),
    "minutes_browsing": _within("integer", 0, 1440),
    "total": _within("number", 0, 100_000),
    "weight_kg": _within("number", 0, 500),
    "distance_km": _within("number", 0, 20_000),
    "risk": _within("number", 0, 1),
    "coupon_share": _within("number", 0, 1, nullable=True),
    "temperature": _within("number", -60, 60, nullable=True),
    "payment": _one_of("pay", 4),
    "carrier": _one_of("carrier", 10),
    "warehouse": _one_of("depot", 60),
    "city": _one_of("city", 250),
    "product": _one_of("sku", 1000),
    "is_gift": {"type": "boolean"},
    "returned": _within("integer", 0, 1, role="label"),
}
# Each is planted once, and breaks one rule.
FAULTS = {"order_id": 0, "tracking": "lost", "stars": 6, "total": -1.0, "risk": None, "city": "?"}
