"""Time and peak memory, each beside its baseline: python -m benchmarks.speed [PART...] [--real HISTORY...]"""

import compileall
import tempfile
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lcmodels
from benchmarks.measure import Cost, measure_python, occupy_cores, print_header, print_row, print_table
from benchmarks.resample import resample_history
from benchmarks.tapes import write_monthly_tapes, write_wide_tape
from lcmodels.datasets.loss_table import simulate_loss_table
lazy from benchmarks.clicks import measure_server_memory, time_app_session

type Command = Sequence[object]  # the arguments of python

SMALL, MEDIUM, LARGE, FULL = 20_000, 200_000, 1_000_000, 2_260_000
PARTS = ["commands", "listings", "map", "pools", "load", "training", "app", "memory"]
OPTIONAL_PARTS = ["threads", "li_han", "wu"]  # Most of their time goes to the baselines.
LCMODELS = ("-m", "lcmodels")
READ_WITH_POLARS = ("-c", "import sys, polars; polars.read_csv(sys.argv[1])")
READ_WITH_PANDAS = ("-c", "import sys, pandas; pandas.read_csv(sys.argv[1])")
SPINNING_THREADS = {"OMP_WAIT_POLICY": "active", "OPENBLAS_THREAD_TIMEOUT": "28"}
NO_THREAD_POOLS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass
class SpeedBenchmark:
    """Runs each part of the benchmark in one scratch directory, and prints its table."""

    directory: Path
    real_files: list[Path]
    real_listing: Path | None
    scale: float
    timeout: int

    def __post_init__(self) -> None:
        self.model, self.out_flags = self.directory / "model.lcm", ("--out", self.directory / "out.csv")

    def scale_count(self, loan_count: int) -> int:
        return max(round(loan_count * self.scale), min(loan_count, 5_000))

    def measure(self, *command: object, **options: Any) -> Cost:
        return measure_python(self.directory / "home", *command, **options)

    def ensure_simulated_file(self, loan_count: int, *flags: str) -> Path:
        path = self.directory / f"{self.scale_count(loan_count)}{''.join(flags)}.csv"
        if not path.exists():
            self.measure(*LCMODELS, "simulate", "--loans", self.scale_count(loan_count), "--out", path, *flags)
        return path

    def compare_commands(self, title: str, commands: Mapping[str, Command], run_count: int = 1) -> None:
        """Print each command's best time with an empty cache, and its ratio to the first's. The runs alternate."""
        runs = [[self.measure(*command) for command in commands.values()] for _ in range(run_count)]
        costs = [min(command_costs) for command_costs in zip(*runs, strict=True)]
        print_header(title, "Time and memory", "CPU time", "Ratio of times")
        for name, cost in zip(commands, costs, strict=True):
            print_row(name, cost, f"{cost.cpu_seconds:.1f} s", f"{cost.seconds / costs[0].seconds:.2f}")

    def time_commands(self) -> None:
        if self.real_files:
            resample_history(file := self.directory / "real.csv", self.scale_count(LARGE), self.real_files)
        else:
            file = self.ensure_simulated_file(LARGE)
        commands = {
            "Bare `polars.read_csv`": (*READ_WITH_POLARS, file),
            "`inspect`": (*LCMODELS, "inspect", file),
            "`rank`": (*LCMODELS, "rank", file, *self.out_flags),
            "`value`": (*LCMODELS, "value", file),
        }
        title = f"{self.scale_count(LARGE):,} {'real rows' if self.real_files else 'simulated loans'}"
        self.compare_commands(title, commands, run_count=2)

    def time_listings(self) -> None:
        file = self.real_listing or self.ensure_simulated_file(1_000, "--listing")
        commands = {
            "`import pandas, polars, xgboost`": ("-c", "import pandas, polars, xgboost"),
            "`rank`": (*LCMODELS, "rank", file, *self.out_flags),
            "`order`, with a cap": (*LCMODELS, "order", file, "--budget=1000", "--max-share=grade=0.5"),
        }
        self.compare_commands("A real listing" if self.real_listing else "1,000 simulated listings", commands, 3)

    def time_map(self) -> None:
        row_count, commands = self.scale_count(10_000), {}
        for column_count in (50, 300, 2_000):
            file, mapping = self.directory / f"wide {column_count}.csv", self.directory / f"wide {column_count}.toml"
            write_wide_tape(file, self.ensure_simulated_file(SMALL), row_count, column_count)
            commands[f"`map`, {column_count:,} columns"] = (*LCMODELS, "map", file, "--out", mapping)
        self.measure(*LCMODELS, "map", file, "--out", mapping)
        baseline = {"`inspect`, 2,000 columns": (*LCMODELS, "inspect", file, "--lender", mapping)}
        self.compare_commands(f"A tape of {row_count:,} rows", baseline | commands)

    def time_pools(self) -> None:
        file = self.ensure_simulated_file(MEDIUM)
        commands = {
            "`inspect`": (*LCMODELS, "inspect", file),
            "`backtest`": (*LCMODELS, "backtest", file),
            "`account`": (*LCMODELS, "account", file, "--capital=100000"),
            "`monitor`, three monthly tapes": (*LCMODELS, "monitor", *write_monthly_tapes(self.directory, file, 3)),
        }
        self.compare_commands(f"{self.scale_count(MEDIUM):,} simulated loans", commands)

    def time_load(self) -> None:
        """Compare the CPU time of the thread policies while other processes use every core."""
        command = (*LCMODELS, "value", self.ensure_simulated_file(10_000), "--past")
        policies = {"No BLAS or OpenMP threads": NO_THREAD_POOLS, "Default": {}, "Spinning threads": SPINNING_THREADS}
        with occupy_cores():
            seconds = {
                name: self.measure(*command, environment=policy).cpu_seconds for name, policy in policies.items()
            }
        baseline = next(iter(seconds.values()))
        rows = {name: [f"{cost:.1f} s", f"{cost / baseline:.2f}"] for name, cost in seconds.items()}
        print_table(["`value --past` on busy cores", "CPU time", "Ratio"], rows)

    def time_threads(self) -> None:
        """Check that the default thread policy does not slow training on idle cores."""
        command = (*LCMODELS, "train", self.ensure_simulated_file(MEDIUM), "--out", self.model)
        print_header(f"`train`, {self.scale_count(MEDIUM):,} loans", "Time and memory", "CPU time")
        for name, policy in {"Default": {}, "Spinning threads": SPINNING_THREADS}.items():
            cost = self.measure(*command, environment=policy)
            print_row(name, cost, f"{cost.cpu_seconds:.1f} s")

    def time_training(self) -> None:
        file = self.ensure_simulated_file(FULL)
        commands = {
            "Bare `pandas.read_csv`": (*READ_WITH_PANDAS, file),
            "`inspect`": (*LCMODELS, "inspect", file),
            "`train`": (*LCMODELS, "train", file, "--out", self.model),
        }
        self.compare_commands(f"{self.scale_count(FULL):,} simulated loans", commands)

    def time_li_han(self) -> None:
        file = self.ensure_simulated_file(MEDIUM)
        baseline = self.measure("-m", "benchmarks.baselines", "li_han", file, self.timeout)
        cost = self.measure(*LCMODELS, "train", file, "--recipe=li-han", "--json", "--out", self.model)
        print_header(f"`li-han`, {self.scale_count(MEDIUM):,} loans", "Plain", "Ours")
        print_row("File to models", baseline, f"{cost} ({baseline.seconds / cost.seconds:.0f}× faster)")
        for name, baseline_metric in baseline.output["quality"].items():
            test = cost.output["models"][name]["test"]
            measure = "auc" if "auc" in test else "r2"
            scaled = " (scaled up)" if name in baseline.output["scaled_up"] else ""
            print_row(f"{name}, {measure}", f"{baseline_metric:.3f}{scaled}", f"{test[measure]:.3f}")

    def time_wu(self) -> None:
        simulate_loss_table(row_count := self.scale_count(105_471)).write_csv(file := self.directory / "table.csv")
        baseline = self.measure("-m", "benchmarks.baselines", "wu", file, self.timeout).output
        cost = self.measure("-m", "benchmarks.wu_steps", file).output
        print_header(f"`wu`, {row_count:,} × 771", "Plain", "Ours", "Ratio")
        for step in ("selection", "models"):
            print_row(
                step.capitalize(),
                f"{baseline[step]:,.0f} s",
                f"{cost[step]:.1f} s",
                f"{baseline[step] / cost[step]:,.1f}×",
            )
        for name, baseline_metric in baseline["quality"].items():
            print_row(f"{name}, AUC", f"{baseline_metric:.3f}", f"{cost['quality'][name]:.3f}", "")

    def time_app(self) -> None:
        # About 90,000 of the pool's loans are open.
        listing, pool = self.ensure_simulated_file(1_000, "--listing"), self.ensure_simulated_file(MEDIUM)
        timings = time_app_session(self.directory / "app", self.ensure_simulated_file(FULL), listing, pool)
        rows = {name: [timing] for name, timing in timings.items()}
        print_table(["In Chromium", f"{self.scale_count(FULL):,} simulated loans"], rows)

    def time_memory(self) -> None:
        book, listing = self.ensure_simulated_file(SMALL), self.ensure_simulated_file(1_000, "--listing")
        print_header(
            f"The server, {self.scale_count(SMALL):,} loans",
            "At its first page, after 100 clicks in six tabs, and once they have closed",
        )
        print_row("Memory", measure_server_memory(self.directory / "tabs", book, listing))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS + OPTIONAL_PARTS, help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--real", type=Path, nargs="+", default=[], help="histories whose rows are resampled")
    parser.add_argument("--listing", type=Path, help="a real listing, in place of a simulated one")
    parser.add_argument("--scale", type=float, default=1.0, help="of every size, for a quick look")
    parser.add_argument("--timeout", type=int, default=30, help="seconds that one plain model may take")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(lcmodels.__file__).parent, quiet=1)  # as an installation does
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = SpeedBenchmark(Path(scratch), arguments.real, arguments.listing, arguments.scale, arguments.timeout)
        for part in arguments.parts or PARTS:
            getattr(benchmark, f"time_{part}")()
