"""Finds the other processes that were started to train the same model."""

import os
import warnings
from typing import Any

from dlc_runtime import Error

# In this order, since mpirun may itself use Slurm to start its helpers.
COUNT_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "SLURM_STEP_NUM_TASKS",
)


def count_launched() -> int | None:
    """None if a launcher is at work that does not say."""
    variables = os.environ
    names = list(COUNT_VARIABLES)
    # A batch script has these too, but is one process and belongs to no step.
    if "SLURM_STEP_ID" in variables or variables.get("SLURM_PROCID", "0") != "0":
        names.append("SLURM_NTASKS")
    if "RANK" in variables:
        names.append("WORLD_SIZE")
    for name in names:
        if variables.get(name, "").isdecimal():
            return int(variables[name])
    if "PMIX_RANK" in variables:
        return None
    if (tasks := variables.get("SLURM_NTASKS", "1")) != "1":
        warnings.warn(f"this job has {tasks} tasks, but without srun one trains", stacklevel=1)
    return 1


def join_world() -> Any:
    """The communicator of all ranks, or None if this process is alone."""
    if (launched := count_launched()) == 1:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise Error(f"training on several processes needs mpi4py and MPI: {error}") from None
    if launched not in (None, joined := MPI.COMM_WORLD.Get_size()):
        raise Error(
            f"{launched} processes were started, but MPI joins {joined}, so each would train "
            "alone; start them with mpirun, or with srun --mpi=pmix"
        )
    return MPI.COMM_WORLD


def share_machine(world: Any) -> tuple[int, int]:
    """This rank's number on its machine, and its share of the processors there."""
    from mpi4py import MPI

    local = world.Split_type(MPI.COMM_TYPE_SHARED)
    cpus = os.sched_getaffinity(0)
    rivals = sum(not cpus.isdisjoint(other) for other in local.allgather(cpus))
    return local.Get_rank(), max(len(cpus) // rivals, 1)
