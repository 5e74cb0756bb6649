"""Writes XSpaces, and imitates those of a GPU and a TPU after the source of XLA's profiler."""

import struct


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def event(name, start_us, duration_us, *, shown="", shared=None, **stats):
    """`shown` is its display name, and `shared` has the stats that its metadata holds."""
    return (name, shown, tuple((shared or {}).items())), start_us, duration_us, stats


def plane(name, lines, *, number=0, first_line=1, **own_stats):
    """`lines` has each line's events by its name."""
    names, stat_names = {}, {}

    def stat(key, value):
        head = field(1, stat_names.setdefault(key, len(stat_names) + 1))
        if key in ("tf_op", "kernel_details"):
            return head + field(7, stat_names.setdefault(value, len(stat_names) + 1))
        return head + field({int: 4, float: 2, str: 5, bytes: 6}[type(value)], value)

    def encode(kind, start_us, duration_us, stats):
        times = field(2, round(start_us * 1e6)) + field(3, round(duration_us * 1e6))
        own = b"".join(field(4, stat(*pair)) for pair in stats.items())
        return field(4, field(1, names.setdefault(kind, len(names) + 1)) + times + own)

    def entry(table, key, message):
        return field(table, field(1, key) + field(2, field(1, key) + message))

    parts = [field(1, number), field(2, name)]
    for line, (title, events) in enumerate(lines.items(), first_line):
        body = b"".join(encode(*one) for one in events)
        parts.append(field(3, field(1, line) + field(2, title) + body))
    for (text, shown, shared), key in names.items():
        stats = b"".join(field(5, stat(*pair)) for pair in shared)
        parts.append(entry(4, key, field(2, text) + field(4, shown) + stats))
    last = [field(6, stat(*pair)) for pair in own_stats.items()]
    parts += [entry(5, key, field(2, text)) for text, key in stat_names.items()]
    return field(1, b"".join(parts + last))


def gpu_space(launcher=None):
    """Three steps of `jit_toy` on two GPUs, whose kernels start after the step has ended."""
    kernels = [
        ("loop_add_fusion", "loop_add_fusion", "jit(toy)/block/add", 4),
        ("gemm_fusion.2", "gemm_fusion_2", "jit(toy)/head/dot_general", 50),
        ("custom-call.1", "ampere_sgemm_32x32", "jit(toy)/head/dot_general", 20),
        ("custom-call.1", "void splitKreduce<float>(float*)", "jit(toy)/head/dot_general", 6),
    ]
    threads = {"python": [event("train", 1000 * n, 90, step_num=n, _r=1) for n in range(3)]}
    devices = []
    for gpu in range(2):
        thread, stream = [], []
        for run in range(3):
            thread.append(event("jit_toy:XLA GPU module", 1000 * run + 10 + gpu, 60))
            time = 1000 * run + 100 + 2 * gpu
            for at, (op, kernel, op_name, duration) in enumerate(kernels):
                stats = {
                    "correlation_id": 100 * gpu + 10 * run + at + 1,
                    "tf_op": "XlaModule:",
                    "hlo_module": "jit_toy",
                    "program_id": 7,
                    "hlo_op": launcher or op,
                }
                launch = 1000 * run + 20 + 10 * at
                thread.append(event("cuLaunchKernel", launch, 5, device_id=gpu, **stats))
                own = event(kernel, time, duration, kernel_details="regs:16 grid:4,1,1", **stats)
                own[3].update({} if launcher else {"name": op_name})
                stream.append(own)
                time += duration + 1
        threads[f"py_xla_execute/{gpu}"] = thread
        lines = {"Stream #13(Compute)": stream}
        devices.append(plane(f"/device:GPU:{gpu}", lines, number=gpu, first_line=13))
    return b"".join(devices) + plane("/host:CPU", threads)


def tensorflow_gpu_space():
    """Two steps, each of which schedules one op whose kernel starts after the step has ended."""
    thread, stream = [], []
    for step in range(2):
        time, stats = 1000 * step, {"correlation_id": step + 1, "tf_op": "net/dense/MatMul:MatMul"}
        thread += [
            event("train", time, 50, step_num=step, _r=1),
            event("net/dense/MatMul:MatMul", time + 10, 20, shown="MatMul"),
            event("cuLaunchKernel", time + 15, 5, device_id=0, **stats),
        ]
        stream.append(event("volta_sgemm", time + 60, 70, kernel_details="regs:16", **stats))
    device = plane("/device:GPU:0", {"Stream #14(Compute)": stream}, first_line=14)
    return device + plane("/host:CPU", {"python": thread})


def tpu_op(name, opcode, start_us, duration_us, flops, category, size=64):
    text = f"%{name} = bf16[{size},64]{{1,0:T(8,128)(2,1)}} {opcode}(bf16[64,64]{{1,0}} %x)"
    shared = {
        "hlo_category": category,
        "flops": 2 * flops,
        "model_flops": flops,
        "bytes_accessed": flops // 8,
        "tf_op": "jit(toy)/block/dot_general:",
        "source": "toy.py:12",
    }
    return event(text, start_us, duration_us, shown=name, shared=shared)


def tpu_space(size_of_last=64):
    """On each of two TPUs, three runs of a loop of two trips, and then one of another module."""
    planes = []
    for tpu in range(2):
        lines = {name: [] for name in ("Steps", "XLA Modules", "XLA Ops", "Async XLA Ops")}
        for run, size in enumerate([64, 64, size_of_last]):
            time = 1000 * run + 5 * tpu
            lines["Steps"].append(event(str(run), time, 990))
            lines["XLA Modules"].append(event(f"jit_toy({size})", time, 100, run_id=run + 9 * tpu))
            lines["Async XLA Ops"].append(tpu_op("copy-start", "copy-start", time, 90, 0, "copy"))
            lines["XLA Ops"] += [
                tpu_op("while.1", "while", time, 70, 800, "while"),
                tpu_op("fusion.1", "fusion", time + 5, 30, 100 * size, "loop fusion", size),
                tpu_op("fusion.1", "fusion", time + 35, 30, 100 * size, "loop fusion", size),
                tpu_op("attention.3", "custom-call", time + 70, 30, 0, "custom-call"),
            ]
        lines["XLA Modules"].append(event("jit_other(5)", 5000, 7, run_id=50))
        lines["XLA Ops"].append(tpu_op("fusion.1", "fusion", 5000, 7, 80, "loop fusion"))
        planes.append(plane(f"/device:TPU:{tpu}", lines, number=tpu))
    return b"".join(planes)
