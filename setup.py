from glob import glob

from setuptools import find_packages, setup

SHARE = "share/geoseg_ros"
NODES = ["segmentation_node", "parking_node", "rectify_node", "stereo_fusion_node"]

setup(
    name="geoseg_ros",
    version="0.1.0",
    description="Real-time kerb-side parking detection for ROS 2 with geodesic pixel neighborhoods",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["geoseg_ros*"]),
    package_data={"geoseg_ros": ["py.typed", "report/page.*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/geoseg_ros"]),
        (SHARE, ["package.xml"]),
        (f"{SHARE}/launch", glob("launch/*.launch.py")),
        (f"{SHARE}/config", glob("config/*.*")),
        (f"{SHARE}/models", glob("models/*.npz") + glob("models/*.md")),
    ],
    install_requires=[
        "jinja2>=3",
        "mcap>=1.2",
        "numba>=0.59,<0.69",  # see vectors.py
        "numpy>=1.23",
        "onnxruntime>=1.17",
        "opencv-python-headless>=4.8",
        "pydantic>=2.5",
        "pyyaml>=6",
        "rosbags>=0.11",
        "scipy>=1.10",
        "tqdm>=4.60",
        "zstandard>=0.19",
    ],
    extras_require={
        "network": ["huggingface_hub", "onnx", "safetensors", "torch>=2.9", "transformers>=4.56"],
        "superpixels": ["scikit-image>=0.19"],
        "test": ["pytest", "scikit-image>=0.19", "selenium>=4.11"],
        "lint": ["mypy", "ruff", "types-PyYAML"],
    },
    entry_points={
        "console_scripts": [
            "geoseg = geoseg_ros.cli:main",
            *(f"{node} = geoseg_ros.nodes.start:{node}" for node in NODES),
        ]
    },
)
