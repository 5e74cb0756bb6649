"""A host for race.py: worker.py HOST MODEL [own]. With `own`, the host's own profiler is on.

For each number on its input, it runs the model that often on one thread. It answers with the
processor time that this took, and its resident memory.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy

Run = Callable[[], object]

TOKENS = 1000 + numpy.arange(int(os.environ.get("TOKENS", "32")))[None]
FEED = {"input_ids": TOKENS, "attention_mask": TOKENS * 0 + 1, "token_type_ids": TOKENS * 0}


def pytorch(path: str, is_own: bool) -> Run:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model = transformers.AutoModel.from_pretrained(path, add_pooling_layer=False)
    feed = {name: torch.from_numpy(values) for name, values in FEED.items()}
    if is_own:
        # It is never stopped, so only its recording counts, and not its far slower analysis.
        globals()["profiler"] = torch.profiler.profile(record_shapes=True).__enter__()
    return lambda: model(**feed)


def onnxruntime(path: str, is_own: bool) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, is_own
    options.profile_file_prefix = f"{os.devnull}/trace"
    session = onnxruntime.InferenceSession(path, options)
    feed = FEED if len(session.get_inputs()) > 1 else {"x": numpy.ones((1, 8), numpy.float32)}
    return lambda: session.run(None, feed)


def openvino(path: str, is_own: bool) -> Run:
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "PERF_COUNT": is_own}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda: request.infer(FEED)


def litert(path: str, is_own: bool) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        interpreter.set_tensor(tensor["index"], numpy.ones(tensor["shape"], tensor["dtype"]))
    return lambda: interpreter.invoke()


run: Run = globals()[sys.argv[1]](sys.argv[2], sys.argv[3:] == ["own"])
for line in sys.stdin:
    began = time.process_time_ns()
    for _ in range(int(line)):
        run()
    took = time.process_time_ns() - began
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    print(took, pages * os.sysconf("SC_PAGESIZE"), flush=True)
# The hosts' own profilers would take seconds to write what they hold.
os._exit(0)
