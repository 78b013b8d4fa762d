"""Train career models many times on Ray Tune: on bootstrap replicates, for other epochs, or over any grid."""

import sys
from typing import TYPE_CHECKING

from laborlens.recipes.settings import CareerSweepSettings
from laborlens.runtime.job import Job

if TYPE_CHECKING:
    from laborlens.runtime.run import Run


def work(run: "Run", settings: CareerSweepSettings) -> None:
    from laborlens.recipes.careers.sweep import run_sweep

    run_sweep(run, settings)


JOB = Job("sweep", __doc__, CareerSweepSettings, work)

if __name__ == "__main__":
    sys.exit(JOB.main(sys.argv[1:]))
