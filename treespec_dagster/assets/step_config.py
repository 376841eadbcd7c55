"""A pipeline's parameters as run configuration."""

from collections.abc import Mapping
from typing import Any

import dagster as dg
from pydantic_core import to_json, to_jsonable_python

from treespec_core.pipeline import ParamSpec, PipelineError, PipelineSpec, Text, bind_params

_DAGSTER_TYPES = (bool, int, float, str)


def params_resource(
    pipeline: PipelineSpec, presets: Mapping[str, Any] | None
) -> dg.ResourceDefinition:
    """Returns the parameters as one resource, so that they are set and checked once a run."""
    defaults = bind_params(pipeline.params, presets, partly=True)
    shown = {name: _as_config(value) for name, value in defaults.items()}

    def bind(context: dg.InitResourceContext) -> dict[str, Any]:
        # A default is used as it is, since not every value can be read back from configuration.
        changed = {
            name: _from_config(pipeline.params[name], value)
            for name, value in context.resource_config.items()
            if name not in shown or value != shown[name]
        }
        try:
            return bind_params(pipeline.params, defaults | changed)
        except PipelineError as error:
            raise dg.Failure(str(error), allow_retries=False) from None

    return dg.ResourceDefinition(
        bind,
        config_schema={name: _field(param, shown) for name, param in pipeline.params.items()},
        description=f"The parameters of the pipeline {pipeline.name}.",
    )


def _field(param: ParamSpec, shown: Mapping[str, Any]) -> dg.Field:
    native = param.type in _DAGSTER_TYPES
    kind = param.type if native else Any
    typed = native or param.type is object
    description = param.description if typed else f"{param.description} ({param.type_name})".strip()
    if shown.get(param.name) is None:
        return dg.Field(kind, is_required=param.name not in shown, description=description)
    return dg.Field(kind, default_value=shown[param.name], description=description)


def _as_config(value: Any) -> Any:
    return to_jsonable_python(value, serialize_unknown=True, bytes_mode="base64")


def _from_config(param: ParamSpec, value: Any) -> Any:
    """Marks a value that YAML has no type for, to be read as on the command line."""
    if value is None or param.type in (*_DAGSTER_TYPES, object):
        return value
    return Text(value if isinstance(value, str) else to_json(value).decode())
