"""Measures clq beside its peers, and checks the results. docs/speed.md explains the figures."""

import argparse
import json
import os
import re
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

import peers
import service
import speed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the rows to run, as a regular expression")
    parser.add_argument("--peers", default=".", help="likewise the peers; empty for none")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    parser.add_argument("--watchdog-ms", help="as if the device had a watchdog of this length")
    parser.add_argument("--tune", action="store_true", help="run `clq calibrate` first")
    options = parser.parse_args()
    if options.watchdog_ms:
        service.SETTINGS["watchdog_ms"] = options.watchdog_ms
    report = {}

    def note(name, value, text=None):
        report[name] = value
        print(f"{name:29}{text or value}", flush=True)
        if options.json:
            options.json.write_text(json.dumps(report, indent=1) + "\n")

    with service.started() as (daemon, operands):
        note("device", daemon.devices()[0]["name"])
        note("cores", os.cpu_count())
        if not operands.gpu:
            note("OpenBLAS kernels", peers.openblas_best_core())
        if options.tune:
            print(daemon.clq("calibrate", timeout=600).stdout)
        for name, make in operands.rows():
            if re.search(options.only, name):
                row = speed.row_measure(operands, make(), options.peers)
                note(name, row, speed.row_text(row))
    layers = [row["ratios"] for name, row in report.items() if name.startswith("conv AlexNet")]
    for peer in layers[0] if len(layers) == len(speed.ALEXNET) else ():
        mean = statistics.geometric_mean(ratios[peer] for ratios in layers)
        note(f"AlexNet against {peer}", mean, f"ratio {mean:.2f}, the geometric mean")
    for measure in service.MEASURES:
        if re.search(options.only, measure.__name__):
            figures = measure()
            text = ", ".join(f"{name} {value:.5g}" for name, value in figures.items())
            note(measure.__name__, figures, text)


if __name__ == "__main__":
    main()
