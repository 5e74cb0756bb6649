"""Times parsing and analysis of HLO at two sizes, beside XLA's own parser and analysis.

Usage: growth.py LIBOPMETER [ROUNDS]
"""

import ctypes
import importlib
import sys
import time
from collections.abc import Callable

SIZES = (10_000, 100_000)
# Ten times the instructions, with room for leaving the cache. Quadratic growth would be 100.
MOST_GROWTH = 15
ANALYTIC_ONLY = 2
STAGES = ("parse", "analysis")

FUSED = """\
%fused.{n} (x.{n}: f32[64,128], b.{n}: f32[128]) -> f32[64,128] {{
  %x.{n} = f32[64,128]{{1,0}} parameter(0)
  %b.{n} = f32[128]{{0}} parameter(1)
  %wide.{n} = f32[64,128]{{1,0}} broadcast(%b.{n}), dimensions={{1}}
  %add.{n} = f32[64,128]{{1,0}} add(%x.{n}, %wide.{n}), metadata={{op_name="jit(f)/layer_{n}/add"}}
  ROOT %tanh.{n} = f32[64,128]{{1,0}} tanh(%add.{n}), metadata={{op_name="jit(f)/layer_{n}/tanh"}}
}}
"""
LAYER = """\
  %dot.{n} = f32[64,128]{{1,0}} dot(%out.{before}, %w), lhs_contracting_dims={{1}}, \
rhs_contracting_dims={{0}}, metadata={{op_name="jit(f)/layer_{n}/dot_general"}}
  %act.{n} = f32[64,128]{{1,0}} fusion(%dot.{n}, %b), kind=kLoop, calls=%fused.{n}
  %sum.{n} = f32[64]{{0}} reduce(%act.{n}, %zero), dimensions={{1}}, to_apply=%sum
  %all.{n} = f32[64,128]{{1,0}} broadcast(%sum.{n}), dimensions={{0}}
  %out.{n} = f32[64,128]{{1,0}} divide(%act.{n}, %all.{n}), metadata={{op_name="jit(f)/div"}}
"""
SUM = """\
%sum (l: f32[], r: f32[]) -> f32[] {
  %l = f32[] parameter(0)
  %r = f32[] parameter(1)
  ROOT %s = f32[] add(%l, %r)
}
"""
ENTRY = """\
ENTRY %main {
  %out.0 = f32[64,128]{1,0} parameter(0)
  %w = f32[128,128]{1,0} parameter(1)
  %b = f32[128]{0} parameter(2)
  %zero = f32[] constant(0)
"""

# The seconds of each stage, and the flops that were found.
Outcome = tuple[float, float, float]


class Options(ctypes.Structure):
    """The start of opmeter_analysis_options."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("convention", ctypes.c_uint32),
        ("cost_models", ctypes.c_uint32),
    )


class Estimate(ctypes.Structure):
    """The start of opmeter_estimate."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("given", ctypes.c_uint64),
        ("flops", ctypes.c_int64),
    )


def module_text(instructions: int) -> str:
    layers = range(1, instructions // 10 + 1)
    fused = "".join(FUSED.format(n=n) for n in layers)
    entry = "".join(LAYER.format(n=n, before=n - 1) for n in layers)
    return f"HloModule layers\n{SUM}{fused}{ENTRY}{entry}}}\n"


def ours(path: str) -> Callable[[str], Outcome]:
    library = ctypes.CDLL(path)
    library.opmeter_last_error.restype = ctypes.c_char_p

    def check(status: int) -> None:
        if status != 0:
            sys.exit(library.opmeter_last_error().decode())

    def measure(text: str) -> Outcome:
        data, module, analysis = text.encode(), ctypes.c_void_p(), ctypes.c_void_p()
        options = Options(ctypes.sizeof(Options), 0, ANALYTIC_ONLY)
        total, entry = Estimate(ctypes.sizeof(Estimate)), ctypes.c_int64(-1)
        check(library.opmeter_analysis_new(ctypes.byref(options), ctypes.byref(analysis)))
        start = time.thread_time()
        check(
            library.opmeter_module_parse_hlo(data, ctypes.c_size_t(len(data)), ctypes.byref(module))
        )
        parsed = time.thread_time()
        check(library.opmeter_analysis_run(analysis, module, None))
        analysed = time.thread_time()
        check(library.opmeter_analysis_get_estimate(analysis, entry, entry, ctypes.byref(total)))
        library.opmeter_analysis_free(analysis)
        library.opmeter_module_free(module)
        return parsed - start, analysed - parsed, total.flops

    return measure


def xla() -> Callable[[str], Outcome]:
    client = importlib.import_module("jax.extend.backend").get_backend("cpu")
    parse = importlib.import_module("jaxlib._hlo").hlo_module_from_text
    analyse = importlib.import_module("jaxlib._jax").hlo_module_cost_analysis

    def measure(text: str) -> Outcome:
        start = time.thread_time()
        module = parse(text)
        parsed = time.thread_time()
        flops = analyse(client, module)["flops"]
        return parsed - start, time.thread_time() - parsed, flops

    return measure


def main(library: str, rounds: int) -> None:
    tools = {"opmeter": ours(library), "XLA": xla()}
    texts = {size: module_text(size) for size in SIZES}
    best: dict[tuple[str, str, int], float] = {}
    for _ in range(rounds):
        for size, text in texts.items():
            outcomes = {tool: measure(text) for tool, measure in tools.items()}
            if abs(outcomes["opmeter"][2] / outcomes["XLA"][2] - 1) > 1e-3:
                sys.exit(f"the two disagree on the flops: {outcomes}")
            for tool, outcome in outcomes.items():
                for stage, seconds in zip(STAGES, outcome, strict=False):
                    best[tool, stage, size] = min(seconds, best.get((tool, stage, size), seconds))

    small, large = SIZES
    for stage in STAGES:
        for size in SIZES:
            own, theirs = (best[tool, stage, size] * 1e3 for tool in tools)
            what = f"HLO {stage}, {size:,} instructions"
            print(f"{what:44}{own:8.1f} ms  XLA {theirs:.1f} ms, {theirs / own:.1f}x as long")
        growth = best["opmeter", stage, large] / best["opmeter", stage, small]
        verdict = "holds" if growth <= MOST_GROWTH else "MISSES"
        what = f"HLO {stage}, growth for 10x the size"
        print(f"{what:44}{growth:8.1f} x   <= {MOST_GROWTH} x  {verdict}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 5)
