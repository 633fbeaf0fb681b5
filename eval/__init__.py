"""The experiment commands, with a module for each, such as `python -m eval.swatter`."""

import fly  # noqa: F401  (It installs the aliases of earlier releases, which these modules have too.)
from configs import process

process.begin(__name__)
