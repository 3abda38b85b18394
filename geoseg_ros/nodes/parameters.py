"""The one typed configuration as a node's ROS parameters, with their descriptions and ranges."""

import sys
from collections.abc import Callable, Collection

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from geoseg_ros.config import Config
from geoseg_ros.errors import InputError

_SCHEMAS = Config.model_json_schema()["properties"]


def declare(node: Node, live: Collection[str], on_change: Callable[[Config], None]) -> Config:
    """Those that are `live` may be set while the node runs, and `on_change` is then given the new whole."""
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
    config = Config.of({name: value for name, value in given.items() if value is not None}, "parameters")
    if "--params-file" in sys.argv and not config.model_fields_set:
        node.get_logger().warning(
            f"the parameter file sets nothing for {node.get_fully_qualified_name()}: put its keys under `/**`"
        )
    for name, value in config:
        if name in given:
            node.undeclare_parameter(name)
        about = _descriptor(name, read_only=name not in live)
        node.declare_parameter(name, list(value) if isinstance(value, tuple) else value, about, ignore_override=True)

    def set_all(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal config
        try:
            changed = Config.of(config.model_dump() | {each.name: each.value for each in parameters}, "parameters")
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if changed != config:
            on_change(config := changed)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(set_all)
    return config


def _descriptor(name: str, read_only: bool) -> ParameterDescriptor:
    """Typing is dynamic, so that `6` passes for a float."""
    schema = _SCHEMAS[name]
    about = ParameterDescriptor(description=schema["description"], dynamic_typing=True, read_only=read_only)
    if "enum" in schema:
        about.additional_constraints = f"one of {', '.join(schema['enum'])}"
    elif schema.get("type") == "integer":
        about.integer_range = [IntegerRange(from_value=schema["minimum"], to_value=schema["maximum"], step=1)]
    elif schema.get("type") == "number":
        low = float(schema["minimum"])
        high = float(schema["maximum"])
        about.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return about
