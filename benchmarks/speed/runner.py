"""Time every feature through each interface that has it, and print the tables of docs/performance.md. Linux only."""

import argparse
import gc
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack, chdir
from dataclasses import asdict, dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

import rbfcast
from rbfcast_service.client import Client
from speed import report
from speed.features import FEATURES, INTERFACES, months, network, panel
from speed.inputs import Input, glass, lorenz
from speed.meter import Program, measure, memory_from_now
from speed.references import AutoEts
from speed.scenarios import scenarios
from speed.service import Service, serving
from speed.targets import TARGETS


@dataclass
class Bench:
    """What the features share. Forked processes inherit it."""

    service: Service
    service_without_workers: Service
    start_seconds: float  # the CPU time of a Python that imports NumPy and numba
    library_megabytes: float  # of a Python that has fitted a tiny series

    def costs(self, feature, size, interfaces):
        """Return the cost of a feature at one size, by interface."""
        operation = feature.operation(size)
        service = self.service if operation.runs_fits else self.service_without_workers
        service.reconnect()
        repeats = feature.min_repeats
        costs = {}
        if action := operation.python():
            costs["Python"] = measure(action, None, memory_from_now(self.library_megabytes), repeats)
        if "HTTP" in interfaces and (action := operation.http(service)):
            costs["HTTP"] = measure(action, service, service.megabytes, repeats)
        with Client(str(service.http.base_url)) as client:
            if "Client" in interfaces and (action := operation.client(service, client)):
                costs["Client"] = measure(action, service, service.megabytes, repeats)
        if "Command" in interfaces and (program := operation.command(service)):
            costs["Command"] = program.cost(None if "Python" in costs else service, repeats)
        self._set_floors(costs, feature.reference.seconds(operation), operation, service)
        return {interface: asdict(cost) for interface, cost in costs.items()}

    def _set_floors(self, costs, reference_seconds, operation, service):
        library = costs["Python"].cpu if "Python" in costs else reference_seconds
        for interface, cost in costs.items():
            if interface == "Python":
                cost.floor = reference_seconds
            elif interface == "Command":
                cost.floor = library + self.start_seconds + operation.command_extra()
            else:
                cost.floor = library + measure(lambda: service.http.get("/nothing"), service).cpu


def start_bench(stack):
    """Start the services, and load the kernels and the modules that are imported on first use."""
    service = stack.enter_context(serving())
    service.get("/predict", model=months().stored(service))
    for source in (months(), network(1000), panel(20), Input(glass, 200), Input(lorenz, 200)):
        source.fit().predict(level=80)
    start = Program(sys.executable, "-c", "import numpy, numba").cost(min_repeats=3)
    tiny_fit = Program(sys.executable, "-c", f"import rbfcast; rbfcast.fit('{months().path}').predict()").cost()
    return Bench(service, stack.enter_context(serving(0)), start.cpu, tiny_fit.megabytes)


def in_fork(function, *arguments):
    """Call a function in a fork of this process, so that it leaves neither memory nor caches to the next."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(function(*arguments)))
    gc.freeze()  # Sweeping the peers' modules would take longer than many a call.
    process.start()
    sender.close()
    try:
        return receiver.recv()  # EOFError if it failed, after printing why
    finally:
        process.join()


def run_feature(bench, feature, every_size):
    """Return a feature's costs by interface, the small input's first."""
    small, large = feature.sizes
    result = {}
    for size, interfaces in ((small, INTERFACES), (large, INTERFACES if every_size else feature.large)):
        for interface, cost in in_fork(bench.costs, feature, size, {*interfaces} & {*feature.interfaces}).items():
            result.setdefault(interface, []).append(cost)
    return result


def without_compiling(function, *arguments):
    """Call a function, and once more if numba has compiled a kernel meanwhile."""
    cache = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(rbfcast.__file__).parent)
    began = time.time()
    result = function(*arguments)
    if all(path.stat().st_mtime < began for path in cache.rglob("*.nbi")):
        return result
    for path in Path().glob("*.joblib"):  # The times of their fits would be used again.
        path.unlink()
    return function(*arguments)


def run_scenario(scenario):
    return in_fork(lambda: {label: (value, unit) for label, value, unit in scenario()})


def is_selected(group, name, words):
    if not words:
        return group != "Long"
    if "targets" in words and any(check.row == name for *_, checks in TARGETS for check in checks):
        return True
    return any(word in (group.lower(), name.lower().replace("`", "")) for word in words)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python benchmarks/speed", description=__doc__)
    groups = ", ".join(group.lower() for group in FEATURES)
    parser.add_argument(
        "words",
        nargs="*",
        type=str.lower,
        help=f"the rows to run: a row's name, a group ({groups}, service) or targets; by default, all but long",
    )
    parser.add_argument("--results", type=Path, help="a JSON file in which each row replaces its earlier result")
    parser.add_argument("--print", action="store_true", help="run nothing, and print the tables of --results")
    parser.add_argument("--details", action="store_true", help="also print a line for each interface and size")
    parser.add_argument("--every-size", action="store_true", help="give the large input to every interface")
    parser.add_argument("--against", type=executable, metavar="RBFCAST", help="another build's command")
    parser.add_argument("--statsforecast", type=executable, metavar="PYTHON", help="a Python that has statsforecast")
    parser.add_argument("--seed", type=int, default=0, help="of the inputs")
    return parser.parse_args()


def executable(name):
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is no command")
    return Path(path).absolute()


def run(given, results):
    """Run the selected rows, saving each result as it comes. Return the names of those that failed."""
    features = [f for group, rows in FEATURES.items() for f in rows if is_selected(group, f.name, given.words)]
    chosen = {
        name: scenario
        for group, rows in scenarios(given.against).items()
        for name, scenario in rows.items()
        if is_selected(group, name, given.words)
    }
    if not features and not chosen:
        sys.exit("No row has such a name.")
    path = given.results and given.results.absolute()
    failed = []

    def record(name, function, *arguments):
        began = time.monotonic()
        try:
            results[name] = without_compiling(function, *arguments)
        except EOFError:
            results.pop(name, None)
            failed.append(name)
        if path:
            path.write_text(json.dumps(results, indent=1))
        print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)

    with tempfile.TemporaryDirectory() as folder, chdir(folder), threadpool_limits(1):
        with ExitStack() as stack:
            bench = start_bench(stack) if features else None
            for feature in features:
                record(feature.name, run_feature, bench, feature, given.every_size)
        for name, scenario in chosen.items():
            record(name, run_scenario, scenario)
    return failed


def main():
    given = parse_arguments()
    Input.seed = given.seed
    AutoEts.python = given.statsforecast
    warnings.filterwarnings("ignore", module="sklearn|scipy")  # The peers' best settings are nearly singular.
    results = json.loads(given.results.read_text()) if given.results and given.results.exists() else {}
    failed = [] if given.print else run(given, results)
    report.print_targets(results)
    report.print_features(results)
    report.print_scenarios(results, [name for rows in scenarios(None).values() for name in rows])
    if given.details:
        report.print_details(results)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")
