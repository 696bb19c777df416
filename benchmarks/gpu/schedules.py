"""The schedules that the step `schedules` compares on an H100 or H200."""

from typing import NamedTuple


class Schedule(NamedTuple):
    """As `#cuda.matmul`, and the blocks that split-K aims for."""

    m: int
    n: int
    k: int
    warps_m: int
    warps_n: int
    stages: int
    prefetch: bool = True
    wgmma: bool = False
    blocks: int = 1

    @property
    def name(self) -> str:
        kind = (
            "wgmma" if self.wgmma else f"mma{self.warps_m}x{self.warps_n}"
        ) + "p" * self.prefetch
        return f"{self.m}x{self.n}x{self.k}-{self.stages}-{kind}-{self.blocks}"

    @property
    def target(self) -> str:
        """For `--gpu`."""
        return (
            f"#cuda.target<capability = 90, ptx = 80, multiprocessors = {self.blocks}, "
            f"sharedBytes = {227 << 10}, wgmma = true, forced = <m = {self.m}, n = {self.n}, "
            f"k = {self.k}, warpsM = {self.warps_m}, warpsN = {self.warps_n}, "
            f"stages = {self.stages}, prefetch = {str(self.prefetch).lower()}, "
            f"wgmma = {str(self.wgmma).lower()}>>"
        )


def wgmma(m: int, n: int, k: int, stages: int, prefetch: bool = False) -> Schedule:
    return Schedule(m, n, k, m // 16, 1, stages, prefetch, wgmma=True)


FOR_BATCH_ONE = [
    schedule._replace(blocks=blocks)
    for schedule in (
        Schedule(32, 32, 64, 2, 2, 6),
        Schedule(32, 32, 128, 2, 2, 4),
        Schedule(32, 64, 64, 2, 2, 6),
        Schedule(64, 64, 64, 2, 2, 4),
        wgmma(64, 16, 128, 4),
        wgmma(64, 32, 64, 8),
        wgmma(64, 64, 64, 6),
        wgmma(128, 64, 64, 4),
    )
    for blocks in (1, 132)
]
FOR_LARGE_BATCHES = [
    Schedule(64, 64, 64, 2, 2, 3),
    Schedule(128, 64, 64, 2, 2, 3),
    Schedule(128, 128, 32, 2, 2, 4),
    Schedule(128, 128, 64, 2, 2, 3),
    Schedule(128, 256, 64, 2, 4, 3),
    wgmma(64, 64, 64, 3),
    wgmma(64, 128, 64, 3),
    wgmma(128, 64, 64, 4),
    wgmma(128, 128, 64, 3),
    wgmma(128, 128, 64, 5, prefetch=True),
    wgmma(128, 192, 64, 5, prefetch=True),
    wgmma(128, 256, 64, 4, prefetch=True),
    wgmma(256, 128, 64, 4, prefetch=True),
]
