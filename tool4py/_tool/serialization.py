"""cattrs, set up to read and write the formats that are stored.

Every stored key is named where its class is registered, so renaming an attribute cannot change a
format.
"""

import base64
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from .._params.dumping import dump

if TYPE_CHECKING:
    from cattrs import Converter


def make_converter() -> "Converter":
    """A converter that writes JSON values, and reads scalars exactly as they were stored."""
    import cattrs  # It is slow to import, and many programs store nothing.

    converter = cattrs.Converter(
        detailed_validation=False, unstruct_collection_overrides={Sequence: list}
    )
    # By default cattrs would read the id 7 as "7", and the text "false" as True.
    for scalar in (str, int, float, bool):
        converter.register_structure_hook(scalar, lambda value, _: value)
    converter.register_structure_hook(bytes, lambda text, _: base64.b64decode(text, validate=True))
    converter.register_unstructure_hook_func(lambda t: t is Any, dump)
    converter.register_unstructure_hook(str, dump)
    converter.register_unstructure_hook(bytes, dump)
    return converter


def register_format(
    converter: "Converter",
    cls: type,
    keys: Mapping[str, str],
    writers: Mapping[str, Callable[[Any], Any]] = {},
) -> None:
    """Store an attrs class as a JSON object.

    Args:
        keys: The stored key of each attribute. Any other attribute is not stored.
        writers: Functions that write some of the attributes in place of the converter.
    """
    from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

    overrides: dict[str, Any] = {
        name: override(
            rename=keys.get(name), omit=name not in keys, unstruct_hook=writers.get(name)
        )
        for name in attrs.fields_dict(cls)
    }
    converter.register_unstructure_hook(cls, make_dict_unstructure_fn(cls, converter, **overrides))
    converter.register_structure_hook(cls, make_dict_structure_fn(cls, converter, **overrides))
