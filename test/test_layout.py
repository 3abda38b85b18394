"""Rules of the architecture."""

import ast
import importlib
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path
from xml.etree import ElementTree

import pytest

import geoseg_ros
from geoseg_ros.files import shipped

ROOT = Path(geoseg_ros.__file__).parent
MODULES = sorted(ROOT.rglob("*.py"))
LAYERS = [  # each part imports only from the lines above its own
    "environment errors launching threads vectors",
    "arrays files",
    "classes geometry",
    "pictures timing",
    "survey",
    "parking segmentation stereo",
    "config labelled scoring watch",
    "messages",
    "bags steps",
    "pipeline",
    "replay",
    "report",
    "nodes simulation training",
    "cli",
]
LAYER_OF = {part: layer for layer, parts in enumerate(LAYERS) for part in parts.split()}


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    froms = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    parts = {f"geoseg_ros.{alias.name}" for node in froms if node.module == "geoseg_ros" for alias in node.names}
    return plain | parts | {node.module for node in froms}


def test_only_the_nodes_and_their_launching_import_rclpy():
    users = {path.parent.name for path in MODULES if any(name.startswith("rclpy") for name in imports(path))}
    assert users == {"nodes", "geoseg_ros"}
    assert [path.name for path in ROOT.glob("*.py") if "rclpy" in str(imports(path))] == ["launching.py"]


def test_the_launch_files_need_none_of_the_nodes_libraries():
    """`ros2 launch` runs on the system's Python, outside the nodes' environment."""
    files = [*shipped("launch").glob("*.py"), ROOT / "launching.py"]
    packages = {name.split(".")[0] for path in files for name in imports(path) - {"geoseg_ros.launching"}}
    assert packages - sys.stdlib_module_names == {"ament_index_python", "launch", "launch_ros", "rclpy"}


def test_imports_point_one_way():
    arrows = set()
    for path in MODULES:
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        ours = {name.split(".")[1] for name in imports(path) if name.startswith("geoseg_ros.")}
        arrows |= {(part, other) for other in ours - {part} if not part.startswith("__")}
    assert {("replay", "pipeline"), ("simulation", "pipeline"), ("nodes", "steps")} <= arrows
    assert not {(part, other) for part, other in arrows if LAYER_OF[other] >= LAYER_OF[part]}


def test_only_the_steps_make_the_stages_that_remember():
    """Or the rules between the stages would be written twice. Each stage also makes itself, to warm up."""
    for stage, home in (("ParkingTracker(", "parking"), ("StereoFusion(", "stereo")):
        assert {path.parent.name for path in MODULES if stage in path.read_text()} - {home} == {"steps"}


@pytest.mark.parametrize(("node", "loaded"), [("parking_node", False), ("segmentation_node", True)])
def test_only_the_node_that_segments_loads_onnx_runtime(node, loaded):
    pytest.importorskip("rclpy")
    code = f"from geoseg_ros import environment; environment.prepare(); import sys, geoseg_ros.nodes.{node}"
    printed = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True).split()
    assert ["onnxruntime" in printed, "geoseg_ros.segmentation.segmenter" in printed] == [loaded, loaded]
    assert not {"scipy.linalg", "scipy.spatial", "scipy.special"} & set(printed)


def names_used(code):
    return set(code.co_names).union(*(names_used(c) for c in code.co_consts if isinstance(c, types.CodeType)))


@pytest.mark.parametrize(
    "path", [path for path in MODULES if "@kernel" in path.read_text()], ids=lambda path: path.stem
)
def test_no_kernel_can_go_stale(path):
    """numba's cache notices edits to a kernel's own file only. Our checksum adds the vectors and plain numbers."""
    ours = [node for node in ast.parse(path.read_text()).body if isinstance(node, ast.ImportFrom)]
    ours = [node for node in ours if node.module.startswith("geoseg_ros") and node.module != "geoseg_ros.vectors"]
    module = importlib.import_module(".".join(path.relative_to(ROOT.parent).with_suffix("").parts))
    foreign = {a.name for node in ours for a in node.names if not isinstance(getattr(module, a.name), int | float)}
    kernels = [value.py_func for value in vars(module).values() if hasattr(value, "py_func")]
    for function in (kernel for kernel in kernels if kernel.__module__ == module.__name__):
        assert not names_used(function.__code__) & foreign, function.__name__


def test_help_imports_nothing_heavy():
    code = "import sys, geoseg_ros.cli as c\ntry: c.main(['--help'])\nfinally: print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith("False\n")


def test_no_kernel_starts_threads_of_its_own():
    """Two threads that enter numba's parallel kernels can abort the process."""
    assert not [path for path in MODULES if "prange" in path.read_text() or "parallel=" in path.read_text()]


def test_kernels_are_cached_elsewhere_if_the_package_cannot_be_written(tmp_path):
    package = shutil.copytree(ROOT, tmp_path / "geoseg_ros", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "segmentation/__pycache__").touch()  # a file in its place stops root too
    code = "import numpy, geoseg_ros.segmentation.votes as v; v.favourites(numpy.zeros((2, 2, 2)))"
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert list(tmp_path.glob("cache/numba/*/*.nbc"))


def test_rosdep_is_asked_for_no_library_that_ubuntu_lacks():
    needs = [each.text for each in ElementTree.parse(shipped("package.xml")).iter("exec_depend")]
    assert "rclpy" in needs
    assert not [name for name in needs if name.startswith("python3-")]
