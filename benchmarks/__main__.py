"""``python -m benchmarks NAME --preset smoke|cpu|paper --data FOLDER --output FOLDER``"""

import argparse
import re
from importlib import import_module
from pathlib import Path

from .common.runs import Study, complete, report

_INDEX_ROW = re.compile(r"^\| \[(\w+)\]\(results/\1/README\.md\) \| (.+) \|$", re.MULTILINE)
# What each experiment measures, by name. The README's index is the one list of them.
INDEX = dict(_INDEX_ROW.findall(Path(__file__).with_name("README.md").read_text(encoding="utf-8")))
NAMES = tuple(INDEX)


def main(arguments: list[str] | None = None) -> None:
    width = max(map(len, NAMES))
    index = [f"  {name:{width}}  {what.replace('`', '')}" for name, what in INDEX.items()]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="benchmarks/README.md describes the presets and the data.",
        epilog="\n".join(["experiments:", *index]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", choices=NAMES, metavar="NAME", help="an experiment, listed below")
    parser.add_argument("--preset", choices=("smoke", "cpu", "paper", "gpu"), default="cpu")
    parser.add_argument("--data", type=Path, help="the data sets; smoke can do without")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "results")
    parser.add_argument("--device", default="cpu", help='"cpu" or "cuda"')
    parser.add_argument("--rows", type=int, help="train on this many rows, not the preset's")
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="KEY=VALUES",
        help="run part of the grid, as in --only main=bert,esim seed=0",
    )
    parser.add_argument("--report", action="store_true", help="only remake the table and plot")
    parser.add_argument(
        "--bf16",
        action=argparse.BooleanOptionalAction,
        help="for speed: add the runs in bf16; by default, where the hardware has it",
    )
    given = parser.parse_args(arguments)
    if given.name != "speed" and (given.preset == "gpu" or given.bf16):
        parser.error("only speed has the preset gpu and --bf16")

    experiment = import_module(f"{__package__}.experiments.{given.name}")
    folder = given.output / given.name / f"{given.preset}{f'-{given.rows}' if given.rows else ''}"
    if given.device != "cpu":
        folder = folder.with_name(f"{folder.name}-{given.device}")
    if given.bf16 is None and given.name == "speed" and given.preset != "smoke":
        has_runs = not given.report or folder.with_name(f"{folder.name}-bf16").exists()
        given.bf16 = given.device != "cpu" or (has_runs and experiment.has_bf16("cpu"))
    if given.bf16 and given.device == "cpu":
        folder = folder.with_name(f"{folder.name}-bf16")
    study = Study(given.preset, given.data, folder, given.device, given.rows, bool(given.bf16))
    cells = experiment.plan(study)
    for condition in given.only:
        key, _, values = condition.partition("=")
        cells = [cell for cell in cells if str(cell.get(key)) in values.split(",")]
    if not cells:
        parser.error(f"no run of {given.name} matches {' '.join(given.only)}")
    if not given.report:
        complete(experiment, study, cells)
    print(report(experiment, study))


if __name__ == "__main__":
    main()
