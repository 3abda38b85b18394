"""Varied frames of a drive as a labelled folder, whose labels are a model's drafts."""

from pathlib import Path
from zipfile import ZipFile

from geoseg_ros.classes import PARKING_CLASSES
from geoseg_ros.files import write_text
from geoseg_ros.labelled.folder import FolderWriter
from geoseg_ros.pictures import palette
from geoseg_ros.replay.run import Replay
from geoseg_ros.training.varied import varied_frames


def export_drafts(replay: Replay, count: int, folder: Path) -> int:
    """Also writes `drafts.zip`, the labels in the "Segmentation mask 1.1" form that CVAT imports."""
    writer = FolderWriter(folder, PARKING_CLASSES)
    varied = varied_frames(replay, count)
    colours = palette(PARKING_CLASSES)
    names = [f"frame_{index:04}" for index in range(len(varied.kept))]
    legend = [f"{name}:{r},{g},{b}::" for name, (b, g, r) in zip(PARKING_CLASSES, colours)]
    with ZipFile(folder / "drafts.zip", "w") as archive:
        archive.writestr(
            "labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", "background:0,0,0::", *legend, ""])
        )
        archive.writestr("ImageSets/Segmentation/default.txt", "\n".join([*names, ""]))
        for name, kept in zip(names, varied.kept):
            writer.add("train", name, kept.frame, colours[kept.labels])
            archive.write(folder / "train/labels" / f"{name}.png", f"SegmentationClass/{name}.png")
    write_text(
        folder / "README.txt", "The labels are model-labelled drafts. Correct them, or paint what is unsure black.\n"
    )
    return len(names)
