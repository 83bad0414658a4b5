"""Which results the manual shows. Each table has the name of its heading in docs/benchmarks.md."""

import re
from dataclasses import dataclass
from typing import Protocol

from results import Missing, Result, Results

BACKENDS = {"cuda": "CUDA", "vulkan": "Vulkan", "webgpu": "WebGPU", "cpu": "CPU"}
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def time_text(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    unit, size = ("s", 1) if rounded >= 1 else ("ms", 1e-3) if rounded >= 1e-3 else ("µs", 1e-6)
    return f"{rounded / size:.3g} {unit}"


def ratio_text(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 3 else 1}f}\N{MULTIPLICATION SIGN}"


def case_text(case: str) -> str:
    """Drops any rate in brackets, says what a size counts, and raises powers."""
    plain = re.sub(r" \(.*/s\)", "", case[0].upper() + case[1:])
    plain = re.sub(r" on 2\^\d+$", r"\g<0> floats", plain)
    return re.sub(r"\^(\d+)", lambda power: power[1].translate(SUPERSCRIPTS), plain)


@dataclass(frozen=True)
class Line:
    """One row of a table, and the hardware that gave it."""

    cells: list[str]
    adapters: list[str]


class Row(Protocol):
    @property
    def groups(self) -> list[str]: ...

    def line(self, results: Results) -> Line: ...


@dataclass(frozen=True)
class Versus:
    """Plait beside its fastest peer. Without a `label` the row has the benchmark's own words."""

    group: str
    case: str = ""
    label: str = ""
    peer: str = ""

    @property
    def groups(self) -> list[str]:
        return [self.group]

    def result(self, results: Results) -> Result:
        return results.find(self.group, self.case, self.peer)

    def name(self, result: Result) -> str:
        return self.label or case_text(result.case)

    def line(self, results: Results) -> Line:
        found = self.result(results)
        cells = [BACKENDS[self.group.partition("/")[0]], self.name(found), time_text(found.seconds)]
        cells += [found.peer, time_text(found.peer_seconds), ratio_text(found.speedup)]
        return Line(cells, [found.adapter])


@dataclass(frozen=True)
class Job:
    """One of bench/jobs.py, beside each peer."""

    backend: str
    name: str

    @property
    def groups(self) -> list[str]:
        backends = ["cuda", "vulkan"] if self.backend == "cuda" else [self.backend]
        return [f"{backend}/jobs/{self.name}" for backend in backends]

    def line(self, results: Results) -> Line:
        own, *others = self.groups
        sides = [results.find(own, peer=peer) for peer in ("the plain list", "torch", "JAX")]
        times = [sides[0].seconds, *(side.peer_seconds for side in sides)]
        times += [results.find(group).seconds for group in others]
        return Line([case_text(sides[0].case), *map(time_text, times)], [sides[0].adapter])


@dataclass(frozen=True)
class Overhead:
    """The time with some check over that without, on each back end that measures it."""

    name: str
    case: str
    label: str
    backends: tuple[str, ...] = tuple(BACKENDS)

    @property
    def groups(self) -> list[str]:
        return [f"{backend}/{self.name}" for backend in self.backends]

    def line(self, results: Results) -> Line:
        found = {each: results.find(f"{each}/{self.name}", self.case) for each in self.backends}
        cells = [ratio_text(1 / found[each].speedup) if each in found else "" for each in BACKENDS]
        return Line([self.label, *cells], [result.adapter for result in found.values()])


@dataclass(frozen=True)
class Alone:
    """A time that has no peer."""

    group: str
    case: str
    label: str

    @property
    def groups(self) -> list[str]:
        return [self.group]

    def line(self, results: Results) -> Line:
        found = results.find(self.group, self.case, None)
        return Line([self.label, time_text(found.seconds)], [found.adapter])


@dataclass(frozen=True)
class Wide:
    """The summary of bench/wide.py, which has no groups."""

    backend: str

    @property
    def groups(self) -> list[str]:
        return []

    def line(self, results: Results) -> Line:
        if not (found := results.wide.get(self.backend)):
            raise Missing(f"bench/wide.py {self.backend}")
        cells = [str(found.cases), ratio_text(found.mean), ratio_text(found.worst)]
        return Line([BACKENDS[self.backend], *cells], [found.adapter])


@dataclass(frozen=True)
class Table:
    columns: list[str]  # One that ends in a colon holds numbers.
    rows: list[Row]


def versus(*rows: Versus) -> Table:
    return Table(["Device", "Case", "Plait:", "Peer", "Peer's time:", "Speed-up:"], list(rows))


JOB_COLUMNS = ["Job", "Plait:", "Before fusion:", "torch.compile:", "JAX:"]
CPU_JOBS = [
    f"{job}/{size}" for job in ("formula", "springs", "heat") for size in ("small", "large")
]
GPU_JOBS = [*CPU_JOBS, "adam", "image", "paths"]
SOLVERS = {
    backend: [Versus(f"{backend}/loops/solver", f".* on {side}") for side in (256, 2048)]
    for backend in ("cuda", "vulkan", "cpu")
}
MODELS = {
    "cuda": [
        Versus("cuda/compiled-gpt2", label="A token of GPT-2 124M in f16"),
        Versus("cuda/llama/torch"),
    ],
    "cpu": [Versus("cpu/gpt2", ".*f32", "A token of GPT-2 124M in f32")],
}

TABLES = {
    "Jobs on the GPU": Table([*JOB_COLUMNS, "On Vulkan:"], [Job("cuda", job) for job in GPU_JOBS]),
    "Jobs on the CPU": Table(JOB_COLUMNS, [Job("cpu", job) for job in CPU_JOBS]),
    "Solvers and language models": versus(
        *SOLVERS["cuda"], *SOLVERS["vulkan"], *SOLVERS["cpu"], *MODELS["cuda"], *MODELS["cpu"]
    ),
    "The cost of a dispatch": versus(
        Versus("cuda/new_shapes", "1 chain.*sighting 1", "1 chain, the first time"),
        Versus("cuda/recurring", "1 chain$", "1 chain, repeated"),
        Versus("cuda/recurring", "8 chains$", "8 chains, repeated"),
        Versus("cuda/programs", r"Program, 1 chain\(s\)$", "1 chain, as a `Program`"),
        Versus("cuda/recurring", "one dispatch"),
        Versus("cuda/python", label="8 chains, from Python"),
        Versus("vulkan/lists", "1 chain$"),
        Versus("vulkan/lists", "8 chains$"),
        Versus("webgpu/chains", "1 chain$"),
        Versus("webgpu/chains", "8 chains$"),
        Versus("cpu/lists", "8 chains of 4,096", "8 chains"),
    ),
    "Kernels, transfers and graphics": versus(
        Versus("cuda/kernels", r"saxpy of 2\^26$"),
        Versus("cuda/kernels", "5-point"),
        Versus("cpu/kernels", "saxpy in cache", peer=r"C\+\+"),
        Versus("cpu/kernels", "saxpy out of cache", peer=r"C\+\+"),
        Versus("cpu/kernels", "tiled", peer=r"C\+\+"),
        Versus("cuda/upload", "write"),
        Versus("vulkan/draws"),
        Versus("vulkan/neural", ".*cooperative", "4 neural layers of 64, at 1080p"),
    ),
    "Every operation": Table(
        ["Device", "Cases:", "Mean speed-up:", "Worst:"],
        [Wide("cuda"), Wide("vulkan"), Wide("cpu")],
    ),
    "Large operations": versus(
        Versus("cuda/ops", "add"),
        Versus("cuda/ops", "softmax"),
        Versus("cuda/ops", "prefix sum"),
        Versus("cuda/products", "matmul.* bf16"),
        Versus(
            "cuda/selection/sort", r"sort \[67108864\] of float32", "Sort, 2²⁶ f32, with indices"
        ),
        Versus("vulkan/ops", "add"),
        Versus("vulkan/products", "matmul.* bf16"),
        Versus("cpu/products", r".* f32 \("),
        Versus("cpu/products", ".* bf16", peer="PyTorch"),
    ),
    "Single calls from Python": versus(
        Versus("cuda/tensors", "a kernel"),
        Versus("cuda/tensors", "a function"),
        Versus("cuda/tensors", "a list"),
        Versus("cuda/gradients", r".*2\^24"),
        Versus("cpu/tensors", "a kernel"),
        Versus("cpu/tensors", "a function"),
    ),
    "The cost of checks": Table(
        ["Check", *(f"{name}:" for name in BACKENDS.values())],
        [
            Overhead("bounds", "saxpy in cache", "Indices, in saxpy"),
            Overhead("bounds", "5-point", "Indices, in a stencil"),
            Overhead("bounds", "walk", "Indices, in a walk down a tree"),
            Overhead("bounds-gpt2", "", "Indices, in GPT-2"),
            Overhead("checked", "", "Checked mode, in GPT-2", ("cuda", "cpu")),
            Overhead("profiled", "", "Profiling, in GPT-2", ("cuda", "vulkan", "cpu")),
        ],
    ),
    "Start-up": Table(
        ["The kernel comes from", "Time:"],
        [
            Alone("cpu/startup", ".*bundle", "A bundle"),
            Alone("cpu/startup", ".*warm", "The cache"),
            Alone("cpu/startup", ".*empty", "Its source"),
        ],
    ),
}

# The README's chart has a part for each back end.
CHART = {
    backend: [
        *(Versus(f"{backend}/jobs/{job}", peer="torch|JAX") for job in jobs),
        *SOLVERS[backend],
        *MODELS[backend],
    ]
    for backend, jobs in (("cuda", GPU_JOBS), ("cpu", CPU_JOBS))
}
