"""Ready-made `Pool` classes. Each runs the real library on fake connections."""

import re
from importlib import metadata

# For each module here, its library and the oldest release on which it is known to run.
OLDEST = {
    "aiohttp": ("aiohttp", "3.6.2"),
    "aiojobs": ("aiojobs", "1.4.0"),
    "aiomcache": ("aiomcache", "0.7.0"),
    "aiomysql": ("aiomysql", "0.0.22"),
    "aiopg": ("aiopg", "1.3.3"),
    "aiosqlitepool": ("aiosqlitepool", "1.0.0"),
    "anyio": ("anyio", "4.1.0"),
    "asyncpg": ("asyncpg", "0.30.0"),
    "httpcore": ("httpcore", "0.17.3"),
    "httpcore_sync": ("httpcore", "0.16.1"),
    "neo4j": ("neo4j", "6.4.1"),
    "psycopg": ("psycopg-pool", "3.1.6"),
    "redis": ("redis", "4.5.5"),
    "redis_sync": ("redis", "8.2.1"),
    "sqlalchemy": ("SQLAlchemy", "2.0.0"),
    "tornado": ("tornado", "6.1"),
    "urllib3": ("urllib3", "2.8.1"),
}


def why_not_loaded(module: str) -> str:
    """Asked only of a target that has failed to start. Empty unless its release is too old."""
    library, oldest = OLDEST.get(module.rpartition(".")[2], ("", ""))
    found = next((each.version for each in metadata.distributions(name=library)), oldest)
    if not library or _numbers(found) >= _numbers(oldest):
        return ""
    return f"{library} {found} is too old: this target is known to run on {oldest} and later"


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)]
