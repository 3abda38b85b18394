"""The model file: a NumPy `.npz` with a JSON header. It holds no pickle."""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from pydantic import BaseModel, Field

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.files import shipped, validated, written_whole
from geoseg_ros.segmentation.features import feature_count
from geoseg_ros.segmentation.neighborhoods import vote_count
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.stumps import Stumps

FORMAT = 2  # each format only adds to the one before
FOR_TRAINING = ("float_network", "teacher")
LARGEST = 2**30  # bytes, unpacked


class _Header(BaseModel):
    format: int
    classes: tuple[str, ...] = Field(min_length=2, max_length=64)
    settings: Settings


@dataclass(frozen=True)
class Model:
    classes: tuple[str, ...]
    settings: Settings
    first_stage: Stumps | bytes  # JointBoost, or a network in ONNX form
    second_stage: Stumps
    float_network: bytes | None = None  # what an 8-bit network was made from, to train it further
    teacher: bytes | None = None  # the head of the teacher that `geoseg adapt` uses, in safetensors form

    def save(self, path: Path) -> None:
        header = _Header(format=FORMAT, classes=self.classes, settings=self.settings)
        arrays = {"header": np.array(header.model_dump_json())}
        for name, stage in (("first", self.first_stage), ("second", self.second_stage)):
            if isinstance(stage, bytes):
                arrays["network"] = np.frombuffer(stage, np.uint8)
            else:
                arrays |= {f"{name}_{field}": array for field, array in stage._asdict().items()}
        arrays |= {name: np.frombuffer(part, np.uint8) for name in FOR_TRAINING if (part := getattr(self, name))}
        with written_whole(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, **arrays)  # type: ignore[arg-type]

    @classmethod
    def is_file(cls, path: Path) -> bool:
        """Whether a model is stored there, or nothing at all."""
        with suppress(InputError):
            return not path.stat().st_size or bool(cls.load(path))
        return False

    @classmethod
    def load(cls, name: str | Path) -> "Model":
        """From a path, or by the name of a model that the package ships."""
        path = _find(name)
        try:
            with ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > LARGEST:
                    raise ValueError(f"it unpacks to more than {LARGEST >> 20} MB")
            with np.load(path) as archive:
                return cls._from_arrays(dict(archive))
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"the model file {path} cannot be used: {cause}") from None

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> "Model":
        fields = json.loads(str(arrays["header"]))
        if fields["format"] not in range(1, FORMAT + 1):
            raise ValueError(f"it has format {fields['format']}, and this release reads up to format {FORMAT}")
        header = validated(_Header, fields, "header")
        classes = header.classes
        settings = header.settings

        def stumps(name: str, features: int) -> Stumps:
            stage = Stumps(*(arrays[f"{name}_{field}"] for field in Stumps._fields))
            if not stage.fits(features, len(classes)):
                raise ValueError(f"its {name} stage does not match its settings")
            return stage

        first = (
            arrays["network"].tobytes() if "network" in arrays else stumps("first", feature_count(settings.features))
        )
        extras = {name: arrays[name].tobytes() for name in FOR_TRAINING if name in arrays}
        return cls(classes, settings, first, stumps("second", vote_count(settings, len(classes))), **extras)


def _find(name: str | Path) -> Path:
    models = {path.stem: path for path in sorted(shipped("models").glob("*.npz"))}
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if (stem := str(name).removesuffix(".npz")) in models:
        return models[stem]
    raise InputError(f"there is no model `{name}`: give a file, or one of {', '.join(models)}")
