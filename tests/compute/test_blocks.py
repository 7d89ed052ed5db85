import numpy as np
import pytest

from nightrec.pipeline.compute import machine
from nightrec.pipeline.compute.blocks import Compute


def test_blocks_cover_the_rows_and_fit_the_memory():
    blocks = Compute(threads=2, memory_limit=24_000_000).split(np.arange(100_000), bytes_per_row=1000)
    assert np.concatenate(blocks).tolist() == list(range(100_000))
    assert max(map(len, blocks)) <= 1001


def test_results_come_in_order_and_work_does_not_run_far_ahead():
    started, progress = [], []
    compute = Compute(2, 10**9, on_progress=lambda done, total: progress.append(done / total))
    for turn, result in enumerate(compute.map(lambda block: started.append(block) or block, range(50))):
        assert result == turn
        assert len(started) <= turn + 9
    assert progress == [n / 50 for n in range(1, 51)]


@pytest.mark.parametrize(
    "files",
    [
        {"pod/cpu.max": "50000 100000", "pod/memory.max": "1000000", "pod/job/memory.max": "max"},
        {
            "cpu/cpu.cfs_quota_us": "50000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "1000000",
        },
        {
            "pod/job/cpu.max": "50000 100000",
            "pod/job/memory.max": "9000000",
            "pod/job/memory.high": "1000000",
        },
        {
            "membership": "5:memory:/system.slice/a:b\n4:cpuset:/\n3:cpu,cpuacct:/batch/job\n0::/\n",
            "cpu/batch/cpu.cfs_quota_us": "50000",
            "cpu/batch/cpu.cfs_period_us": "100000",
            "cpu/batch/job/cpu.cfs_quota_us": "-1",
            "memory/memory.limit_in_bytes": str(2**63 - 4096),
            "memory/system.slice/a:b/memory.limit_in_bytes": "1000000",
        },
    ],
    ids=["cgroup v2", "cgroup v1", "memory.high", "a service under v1"],
)
def test_a_containers_limits_are_the_defaults(tmp_path, monkeypatch, files):
    for name, text in {"membership": "0::/pod/job\n", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 1_000_000)
