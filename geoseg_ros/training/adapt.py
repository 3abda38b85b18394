"""Fitting a model to a camera with no labels: the teacher labels its drives, and the network learns from that."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from geoseg_ros.arrays import Array
from geoseg_ros.classes import PARKING_CLASSES, UNLABELLED
from geoseg_ros.errors import InputError
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.pictures import legend, overlay, sheet
from geoseg_ros.segmentation.model import Model
from geoseg_ros.segmentation.segmenter import Segmenter
from geoseg_ros.training.drive_cues import informed_beliefs
from geoseg_ros.training.fit import refit
from geoseg_ros.training.lessons import lesson, only_where
from geoseg_ros.training.paste import Cutouts, vehicle_cutouts
from geoseg_ros.training.presets import Schedule
from geoseg_ros.training.scoring import labeller, scores
from geoseg_ros.training.teacher import ENCODER, Teacher
from geoseg_ros.training.varied import Varied

FEWEST_FRAMES = 5
SHEET_ROWS = 8
STRANGE = 12  # percent of pixels that a model gets wrong on a camera that it does not know


def teacher_of(model: Model, encoder: Path | None) -> Teacher:
    """A model that has no teacher of its own gets the one that adds no terms of use."""
    if not isinstance(model.first_stage, bytes):
        raise InputError("only a model whose first stage is a network can be adapted")
    if encoder and not encoder.is_dir():
        raise InputError(f"{encoder} is not a folder")
    return Teacher(model.teacher or Model.load("parking-open").teacher, str(encoder or ENCODER))


def drive_lessons(name: str, drive: Varied, teacher: Teacher) -> list[Sample]:
    """What the pipeline left unlabelled, such as a mask, stays so."""
    beliefs = [teacher.beliefs(kept.frame) for kept in tqdm(drive.kept, f"teacher, {name}", disable=None)]
    return [
        only_where(lesson(f"{name}/{index:04}", kept.frame, informed), kept.labels != UNLABELLED)
        for index, (kept, informed) in enumerate(zip(drive.kept, informed_beliefs(drive, beliefs)))
    ]


def adapted(model: Model, lessons: Sequence[Sample], schedule: Schedule, seed: int) -> Model:
    """The more the model agrees with the teacher already, the less it moves: it would forget more than it learns.

    Posts are drawn into the pictures, so that a drive with none does not make the model forget them.
    """
    wrong = 100 - scores(lessons, labeller(Segmenter(model)), PARKING_CLASSES)["global_accuracy"]
    schedule = replace(schedule, reach=min(1, wrong / STRANGE) ** 2, cutouts=Cutouts(vehicle_cutouts(lessons)))
    return refit(lessons, model, schedule, seed)


def before_and_after(lessons: Sequence[Sample], before: Model, after: Model) -> Array:
    labellers = {"before": labeller(Segmenter(before)), "after": labeller(Segmenter(after))}
    rows = []
    for index in np.unique(np.linspace(0, len(lessons) - 1, SHEET_ROWS).astype(int)):
        sample = lessons[index]
        labels = {"teacher": sample.classes} | {title: label(sample.frame) for title, label in labellers.items()}
        tiles = [(title, overlay(sample.frame.image, each)) for title, each in labels.items()]
        rows.append([(sample.name, sample.frame.image), *tiles])
    return legend(sheet(rows), PARKING_CLASSES)
