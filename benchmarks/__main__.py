"""Time nightrec beside its peers, check that the answers agree, and print Markdown tables."""

import argparse
import platform
from functools import cache, partial
from pathlib import Path

from benchmarks import beside, nights, peers
from benchmarks.data import SHAPES, generate, read_real, with_robot_and_hit
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.settings import Settings

PARTS = ("pairs", "users", "pearson", "lists", "script", "nights", "cores", "growth", "shelves", "strain")
PARTS_BESIDE = ("small", "large", "text", "demo")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS + PARTS_BESIDE, default=PARTS + PARTS_BESIDE)
parser.add_argument(
    "--beside", help=f"another installation's `nightrec`, for the parts {', '.join(PARTS_BESIDE)}"
)
parser.add_argument(
    "--shapes", nargs="*", choices=SHAPES, default=["1m", "1m-dense", "10m", "wide", "tall", "unseen"]
)
parser.add_argument("--databases", nargs="+", choices=nights.DATABASES, default=nights.DATABASES)
parser.add_argument("--real", type=Path, help="a folder with public data sets in subfolders, as published")
arguments = parser.parse_args()

compute = Compute.of(Settings())
generated = cache(lambda name: generate(SHAPES[name]))
matrices = {name: partial(generated, name) for name in arguments.shapes}
patterns = ("*/*ratings.*", "*/user_artists.dat") if arguments.real else ()
real = {
    file.parent.name: partial(read_real, file)
    for each in patterns
    for file in sorted(arguments.real.glob(each))
}
print(f"{compute.threads} threads, {platform.machine()}, Python {platform.python_version()}")

if "pairs" in arguments.parts:
    peers.pairs(real | matrices, compute)
if "users" in arguments.parts:
    peers.pairs_of_users(generated("10m"), compute)
if "pearson" in arguments.parts:
    peers.pearson({name: partial(generated, name) for name in ("1m", "1m-dense")}, compute)
if "lists" in arguments.parts:
    peers.lists(matrices, compute)
if "script" in arguments.parts:
    nights.against_a_script(generated("10m"), arguments.databases)
if "nights" in arguments.parts:
    nights.default_nights_heading()
    for name, load in matrices.items():
        for kind in arguments.databases if name == "10m" else arguments.databases[:1]:
            nights.default_night(name, kind, load())
if "growth" in arguments.parts:
    nights.default_nights_heading()
    for name in ("3m", "30m"):
        nights.default_night(
            f"{name} events, no user pairs",
            "SQLite",
            generated(name),
            nights.as_events,
            NIGHTREC_SIMILARITY__BETWEEN='["items"]',
        )
if "cores" in arguments.parts:
    beside.cores(generated("0.7m"), compute.threads)
if "shelves" in arguments.parts:
    nights.with_shelves(generated("10m"), arguments.databases[-1])
if "strain" in arguments.parts:
    nights.default_nights_heading()
    nights.default_night("1m-dense, a robot and a hit", "SQLite", with_robot_and_hit(generated("1m-dense")))
    nights.default_night(
        "3m, limit 1.7 GB", "SQLite", generated("3m"), NIGHTREC_COMPUTE__MEMORY_LIMIT="1.7GB"
    )
if arguments.beside:
    cases = {
        "small": [(name, "SQLite", nights.as_ratings) for name in ("0.7m", "1m")],
        "large": [("10m", kind, nights.as_ratings) for kind in arguments.databases],
        "text": [("wide", "SQLite", nights.with_text)],
    }
    if chosen := [case for part in arguments.parts for case in cases.get(part, ())]:
        beside.nights(
            arguments.beside, [(name, kind, generated(name), tables) for name, kind, tables in chosen]
        )
    if "demo" in arguments.parts:
        beside.first_demo(arguments.beside)
