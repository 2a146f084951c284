"""Usage: python -m tools.mutate engine|models --help"""

import click

from tools import mutate
from tools.mutate.engine import engine
from tools.mutate.models import models

click.Group(commands=[engine, models], help=mutate.__doc__)()
