"""Profiles: statistics that stand in for a snapshot whose rows stay out of git."""

NO_ROWS = "they need rows, and a profile has none"
PROFILE_SUFFIX = ".profile.json"


def is_profile(path: str) -> bool:
    return path.lower().endswith(PROFILE_SUFFIX)
