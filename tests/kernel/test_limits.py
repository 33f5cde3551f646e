"""Limits and out-of-memory kills, on trees of files laid out as each kind of machine has them."""

from pathlib import Path

import pytest
from support.running import GIB, MIB

from leaktrace.record.proc import KernelProbe

JOB = 42
V1_UNLIMITED = 9223372036854771712
MEMINFO = f"MemTotal:       {16 * GIB >> 10} kB\nMemFree:  {GIB >> 10} kB\nMemAvailable:   {10 * GIB >> 10} kB\n"
V1_MOUNT = "40 36 0:36 {root} {top} rw,relatime master:9 - cgroup cgroup rw,memory\n"
V2_MOUNT = "46 36 0:42 {root} {top} rw,relatime - cgroup2 cgroup2 rw,nsdelegate\n"


class FakeMachine:
    def __init__(self, folder):
        self.folder, self.facts, self._now, self._probe = folder, [], 0.0, None
        self.write("proc", meminfo=MEMINFO, vmstat="oom_kill 5\n")
        self.write("proc/sys/vm", max_map_count=65530)
        self.write(f"proc/{JOB}", stat=Path("/proc/self/stat").read_text())

    def write(self, place, **files):
        (self.folder / place).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.folder / place / name.replace("__", ".")).write_text(f"{text}\n")

    def mount(self, lines, membership, root="/"):
        self.write("proc/self", mountinfo=lines.format(root=root, top=f"{self.folder}/c\\040g"), cgroup=membership)
        self.write(f"proc/{JOB}", cgroup=membership)

    def v1(self, group, limit, use, cache=0, inherited=V1_UNLIMITED, kills=0):
        stat = f"cache 1\ninactive_file 1\nhierarchical_memory_limit {min(limit, inherited)}\n"
        self.write(
            f"c g/{group}",
            memory__limit_in_bytes=limit,
            memory__usage_in_bytes=use,
            memory__stat=f"{stat}total_inactive_file {cache // 2}\ntotal_active_file {cache // 2}",
            memory__oom_control="oom_kill_disable 0\nunder_oom 0" + ("" if kills is None else f"\noom_kill {kills}"),
        )

    def v2(self, group, limit, use, cache=0, kills=0):
        self.write(
            f"c g/{group}",
            memory__max=limit,
            memory__current=use,
            memory__stat=f"anon 1\nfile {use}\nshmem 9\ninactive_file {cache // 2}\nactive_file {cache // 2}",
            memory__events=f"low 0\nhigh 0\nmax 7\noom 3\noom_kill {kills}\noom_group_kill 0",
        )

    def read(self):
        self._now += 5
        self._probe = self._probe or KernelProbe(lambda kind, **keys: self.facts.append(keys), f"{self.folder}/proc")
        return self._probe.read_machine(JOB, self._now)

    def read_job(self):
        self.read()
        return self._probe.read_process(JOB, self._now)

    def limits(self, name):
        return [fact["value"] for fact in self.facts if fact.get("limit") == name]

    def kills(self):
        return [(fact["source"], fact["kills"]) for fact in self.facts if "kills" in fact]


@pytest.fixture
def machine(tmp_path):
    return FakeMachine(tmp_path)


def test_v2_takes_the_tightest_ancestor_and_its_use_without_cache(machine):
    machine.mount(V2_MOUNT, "0::/slurm/job/step")
    machine.v2("slurm", 8 * GIB, 7 * GIB)
    machine.v2("slurm/job", 2 * GIB, 900 * MIB, cache=400 * MIB)
    machine.v2("slurm/job/step", "max", 100 * MIB)
    assert machine.read()["cgroup"] == 500 * MIB
    assert machine.limits("cgroup") == [2 * GIB]


def test_v1_wins_on_a_hybrid_system(machine):
    machine.mount(V2_MOUNT + V1_MOUNT, "5:cpu,cpuacct:/\n4:memory:/pod/box\n0::/other")
    machine.v1("pod", 4 * GIB, 3 * GIB, cache=GIB)
    machine.v1("pod/box", V1_UNLIMITED, GIB, inherited=4 * GIB)
    assert machine.read()["cgroup"] == 2 * GIB
    assert machine.limits("cgroup") == [4 * GIB]


def test_v1_in_a_container_that_is_shown_only_its_own_group(machine):
    machine.mount(V1_MOUNT, "4:memory:/docker/abc", root="/docker/abc")
    machine.v1("", V1_UNLIMITED, GIB, inherited=3 * GIB)
    assert machine.read()["cgroup"] == GIB
    assert machine.limits("cgroup") == [3 * GIB]


@pytest.mark.parametrize("tight", ["cgroup", "host"])
def test_no_pages_are_walked_while_the_kernel_may_kill_for_memory(machine, tight):
    machine.mount(V2_MOUNT, "0::/")
    machine.write("proc/self", smaps_rollup="Pss_Anon: 0 kB")
    machine.write(f"proc/{JOB}", status=f"Name: job\nVmRSS: {GIB >> 10} kB\nRssAnon: {GIB >> 10} kB", maps="one")
    walked = []
    for number, room in enumerate([500, 500, 50, 10, 80], 1):
        machine.write(f"proc/{JOB}", smaps_rollup=f"Private_Dirty: {number} kB")
        machine.v2("", 2 * GIB, 2 * GIB - room * MIB if tight == "cgroup" else GIB)
        if tight == "host":
            machine.write("proc", meminfo=f"MemTotal: {2 * GIB >> 10} kB\nMemAvailable: {room << 10} kB")
        walked.append(machine.read_job()["private"] >> 10)
    assert walked[1:] == [2, 2, 2, 5]


def test_what_a_process_takes_during_a_scan_is_its_own(machine):
    machine.write("proc/self", smaps_rollup="Pss_Anon: 0 kB")
    machine.write(f"proc/{JOB}", status="Name: job\nVmRSS: 90000 kB\nRssAnon: 90000 kB", maps="one")
    machine.write(f"proc/{JOB}", smaps_rollup="Anonymous: 60000 kB\nPss_Anon: 50000 kB\nPrivate_Dirty: 40000 kB")
    machine.read_job()
    assert machine.read_job()["private"] == 70000 << 10


def test_a_limit_is_written_only_when_it_changes(machine):
    machine.mount(V2_MOUNT, "0::/")
    for limit in ("max", GIB, GIB, 2 * GIB, "max"):
        machine.v2("", limit, MIB)
        machine.read()
    assert machine.limits("cgroup") == [GIB, 2 * GIB, None]
    assert (machine.limits("host"), machine.limits("maps")) == ([16 * GIB], [65530])


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_only_new_kills_in_the_jobs_group_are_evidence(machine, version):
    machine.mount(*{"v1": (V1_MOUNT, "4:memory:/job"), "v2": (V2_MOUNT, "0::/job")}[version])
    group = getattr(machine, version)
    group("job", GIB, MIB, kills=2)
    machine.read()
    machine.write("proc", vmstat="oom_kill 6")
    machine.read()
    assert machine.kills() == []
    group("job", GIB, MIB, kills=3)
    machine.read()
    assert machine.kills() == [("cgroup", 1)]


def test_without_a_cgroup_the_host_is_the_evidence(machine):
    assert machine.read().keys() == {"host", "dev-shm"}
    machine.write("proc", vmstat="oom_kill 7")
    assert machine.read()["host"] == 6 * GIB
    assert machine.kills() == [("host", 2)]


def test_linux_3_17_counts_no_kills(machine):
    machine.mount(V1_MOUNT, "4:memory:/job")
    machine.write("proc", vmstat="pgfault 1")
    machine.v1("job", GIB, MIB, kills=None)
    assert machine.read()["cgroup"] == machine.read()["cgroup"] == MIB
    assert machine.kills() == []


def test_it_follows_a_job_into_another_group_but_not_a_dying_one_out(machine):
    machine.mount(V1_MOUNT, "4:memory:/")
    machine.v1("", V1_UNLIMITED, 9 * GIB)
    machine.v1("job", GIB, MIB)
    machine.write(f"proc/{JOB}", cgroup="4:memory:/job")
    assert machine.read()["cgroup"] == MIB
    fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    fields[6] = "4"  # PF_EXITING
    machine.write(f"proc/{JOB}", cgroup="4:memory:/", stat="42 (job) " + " ".join(fields))
    assert machine.read()["cgroup"] == MIB


def test_the_tightest_limit_on_tasks_and_its_use(machine):
    machine.mount("41 36 0:37 {root} {top} rw - cgroup cgroup rw,pids\n", "8:pids:/pod/box\n4:memory:/")
    machine.write("c g/pod", pids__max=100, pids__current=60)
    machine.write("c g/pod/box", pids__max="max", pids__current=7)
    assert (machine.read()["pids"], machine.limits("pids")) == (60, [100])


@pytest.mark.parametrize(("mode", "limits", "used"), [(0, [], None), (2, [8 * GIB], 7 * GIB)])
def test_the_commit_limit_counts_only_under_strict_overcommit(machine, mode, limits, used):
    machine.write("proc", meminfo=f"{MEMINFO}CommitLimit: {8 * GIB >> 10} kB\nCommitted_AS: {7 * GIB >> 10} kB")
    machine.write("proc/sys/vm", overcommit_memory=mode)
    assert (machine.read().get("commit"), machine.limits("commit")) == (used, limits)


@pytest.mark.parametrize(("user", "limits"), [(1000, [4096]), (0, [])])
def test_root_has_no_limit_on_its_tasks(machine, user, limits):
    text = "Max resident set          unlimited unlimited bytes\nMax processes             4096 8192 processes"
    machine.write(f"proc/{JOB}", status=f"Name:\tjob\nUid:\t{user}\t{user}\t{user}\t{user}", limits=text)
    assert ("nproc" in machine.read(), machine.limits("nproc")) == (bool(limits), limits)
