"""Run the two nodes on a simulated drive, over DDS on this machine only."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, default=Path("out/demo"), help="for the report")


def run(arguments: Namespace) -> None:
    import numpy as np

    from geoseg_ros.bags.reader import Bag
    from geoseg_ros.bags.topics import Topics
    from geoseg_ros.config import Config
    from geoseg_ros.nodes.rig import count_live
    from geoseg_ros.replay.run import Replay
    from geoseg_ros.report.kerb import Kerb
    from geoseg_ros.report.page import write_report
    from geoseg_ros.report.slot_files import FILES, claim_folder
    from geoseg_ros.scoring.truth import Truth
    from geoseg_ros.simulation.drive import Conditions, Drive
    from geoseg_ros.simulation.export import export_bag
    from geoseg_ros.simulation.street import Street

    claim_folder(arguments.output, {"report.html": FILES["report.html"]})
    with tempfile.TemporaryDirectory() as scratch:
        print("Rendering a simulated drive with a camera in the right mirror ...", flush=True)
        street = Street(np.random.default_rng(0), winding=1 / 60)  # it leaves no place open, so counts can agree
        street.vehicle().gap(1.5).vehicle("van").gap(8).vehicle().gap(4).vehicle().gap(1).no_parking(3)
        street.side_street(8, 3).no_parking(3).move_out(1.5).gap(2).vehicle().gap(14).vehicle().gap(1).vehicle()
        street.gap(3).obstacle().gap(7.5).vehicle().gap(1).hatched(9).no_parking(6)
        drive = Drive(street, Conditions(seed=0))
        folder = Path(scratch)
        export_bag(drive, folder)
        print("Playing it to segmentation_node and parking_node over DDS ...", flush=True)
        mount = {"camera_position": drive.camera.position, "camera_orientation": drive.camera.orientation}
        free, parked = count_live(Bag(folder / "bag"), mount)
        replay = Replay(folder / "bag", Config(), Topics())
        truth = Truth.load(folder / "truth.json")
        replay.run()
        trip = replay.trips[-1]
        write_report(replay, Kerb(trip), truth, trip.score(truth), arguments.output / "report.html")

    print(f"\nSimulated drive, {drive.street.length:.0f} m   nodes  replay   truth")
    print(f"free spaces            {free:8}{trip.tracker.free_count:8}{truth.free_count:8}")
    print(f"parked vehicles        {parked:8}{trip.tracker.parked_count:8}{truth.parked_count:8}")
    print(f"\nreport: {arguments.output / 'report.html'}")
