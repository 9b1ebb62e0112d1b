"""A script's params as controls, and the controls as values.

A control that shows the script's default counts as not set, and so follows an edit of that default.
"""

import json
import os
from typing import Any

import bpy

import clhost

from .settings import entry

NUMBER = '["value"]'
# Blender's integers have 32 bits.
_MOST_WHOLE = 2**31 - 1
_MOST_FLOAT = 3e38


def declarations(schema: clhost.Schema) -> dict[str, str]:
    fields = ["kind", "default", "min", "max", "step", "choices", "help"]
    return {name: json.dumps({key: getattr(it, key) for key in fields}) for name, it in schema.params.items()}


def control(declared: dict[str, Any]) -> str:
    """The property that holds the value."""
    if declared["choices"]:
        return "choice"
    return {"boolean": "flag", "string": "text", "path": "path"}.get(declared["kind"], NUMBER)


def value_of(param: Any) -> Any:
    declared = json.loads(param.declaration)
    holder = control(declared)
    if holder == "choice":
        return json.loads(param.text)
    if holder != NUMBER:
        return getattr(param, holder)
    value = param.get("value", declared["default"])
    return list(value) if declared["kind"] in ("vector", "color") else value


def is_set(param: Any) -> bool:
    return bool(param.declaration and value_of(param) != json.loads(param.declaration)["default"])


def set_value(param: Any, value: Any) -> None:
    declared = json.loads(param.declaration)
    holder = control(declared)
    if holder == "choice":
        param.text = json.dumps(value)
    elif holder != NUMBER:
        setattr(param, holder, value)
    else:
        _set_number(param, declared, value)


def _set_number(param: Any, declared: dict[str, Any], value: Any) -> None:
    is_whole = declared["kind"] == "integer" and abs(value) <= _MOST_WHOLE
    kind: type = int if is_whole else float
    most = _MOST_WHOLE if is_whole else _MOST_FLOAT

    def convert(numbers: Any) -> Any:
        return [kind(it) for it in numbers] if isinstance(numbers, list) else kind(max(-most, min(numbers, most)))

    param.pop("value", None)
    param["value"] = convert(value)
    is_color = declared["kind"] == "color"
    low = convert(next(it for it in (declared["min"], 0 if is_color else -most) if it is not None))
    high = convert(most if declared["max"] is None else declared["max"])
    looks = {"min": low, "max": high, "soft_min": low, "soft_max": min(high, 1.0) if is_color else high}
    if declared["step"]:
        # For a float, Blender counts a step in hundredths.
        looks["step"] = convert(declared["step"] * (1 if is_whole else 100))
    param.id_properties_ui("value").update(
        default=convert(declared["default"]),
        description=declared["help"] or "",
        subtype="COLOR_GAMMA" if is_color else "NONE",
        **looks,
    )


def revert(param: Any) -> None:
    set_value(param, json.loads(param.declaration)["default"])


def _form(value: Any) -> tuple[bool, bool, int | None]:
    return isinstance(value, bool), isinstance(value, str), len(value) if isinstance(value, list) else None


def declare(script: Any, declared: dict[str, str], is_complete: bool) -> None:
    """Gives each param its control. One that a complete run no longer declares is hidden, and keeps its value."""
    for place, (name, declaration) in enumerate(declared.items()):
        param = entry(script.params, name)
        if param.place != place:
            param.place = place
        if param.declaration != declaration:
            default, value = json.loads(declaration)["default"], value_of(param) if is_set(param) else None
            param.declaration = declaration
            set_value(param, value if value is not None and _form(value) == _form(default) else default)
    for param in script.params:
        if is_complete and param.place >= 0 and param.name not in declared:
            param.place = -1


def wanted(script: Any) -> dict[str, Any]:
    """The values that the user has set, as a host takes them."""
    values = {}
    for param in script.params:
        if param.place >= 0 and is_set(param):
            value = value_of(param)
            is_path = value and control(json.loads(param.declaration)) == "path"
            values[param.name] = full_path(value) if is_path else value
    return values


def full_path(path: str) -> str:
    return os.path.abspath(str(bpy.path.abspath(path)))
