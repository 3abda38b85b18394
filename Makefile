# With a ROS 2 already sourced, the venv uses it. Otherwise ROS comes from the wheels in requirements-ros.txt.
PYTHON ?= python3
ifdef ROS_DISTRO
VENV_FLAGS = --system-site-packages
ROS_PACKAGES = 'numpy<2; python_version<"3.13"'
else
ROS_PACKAGES = -r requirements-ros.txt
endif

.PHONY: setup demo test lint

setup: .venv/.installed

.venv/.installed: setup.py requirements-ros.txt
	test -x .venv/bin/python || $(PYTHON) -m venv $(VENV_FLAGS) .venv
	.venv/bin/python -m pip install --quiet $(ROS_PACKAGES) --editable ".[test,lint]"
	.venv/bin/geoseg compile
	touch $@

demo: setup
	.venv/bin/geoseg demo

test: setup
	.venv/bin/python -m pytest

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy geoseg_ros benchmarks models/recipes
