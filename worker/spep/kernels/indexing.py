"""A Numba pass that makes the indexes of arrays unsigned.

Numba tests each signed index for a negative one, and keeps the array's length at hand to add to it. So in a
kernel only a constant may be negative, as in `a[-1]`. The run with bounds checks finds any other.
"""

from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass


@register_pass(mutates_CFG=False, analysis_only=False)
class UnsignedIndexes(FunctionPass):  # type: ignore[misc]
    _name = "spep_unsigned_indexes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        """Lowering casts each index to the type in its signature."""
        for access, signature in list(state.calltypes.items()):
            if _is_indexing(access) and isinstance(signature.args[0], types.Buffer):
                array, index, *value = signature.args
                del state.calltypes[access]  # The map refuses to replace an entry.
                state.calltypes[access] = signature.replace(args=(array, _unsigned(index), *value))
        return True


def _is_indexing(node: Any) -> bool:
    return isinstance(node, ir.SetItem) or (isinstance(node, ir.Expr) and node.op == "getitem")


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_unsigned(each) for each in index])
    return types.uintp if isinstance(index, types.Integer) else index
