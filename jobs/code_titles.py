"""Code job titles to KldB, ISCO-08, SOC or any other taxonomy, and flag those that a person should look at."""

import sys
from typing import TYPE_CHECKING

from laborlens.recipes.settings import CodeSettings
from laborlens.runtime.job import Job

if TYPE_CHECKING:
    from laborlens.runtime.run import Run


def work(run: "Run", settings: CodeSettings) -> None:
    from laborlens.recipes.coding import code

    run.execute(code.plan(settings))


JOB = Job("code", __doc__, CodeSettings, work)

if __name__ == "__main__":
    sys.exit(JOB.main(sys.argv[1:]))
