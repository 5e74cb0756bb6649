"""Fetches a real model from Hugging Face for the tests and benchmarks, and prints its path.

Usage: fetch_model.py minilm|minilm.onnx|smollm2.gguf, with tools/requirements/models.txt installed.
It exits with 77 if the hub refuses the model. MiniLM and SmolLM2 are both under Apache-2.0.
"""

import json
import os
import sys
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import gguf
import huggingface_hub
import ml_dtypes  # noqa: F401  It teaches numpy the type of the weights.
import numpy
from safetensors.numpy import load_file

FOLDER = Path(__file__).resolve().parents[2] / ".tools/gguf"


def fetch(repository: str, *files: str) -> Path:
    """Gives the path of the last file."""
    return [Path(huggingface_hub.hf_hub_download(repository, name)) for name in files][-1]


def write_gguf(source: Path, target: Path) -> None:
    """A Llama model, with Q8_0 matrices."""
    config = json.loads((source / "config.json").read_text())
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)

    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if it in special else kinds.NORMAL for it in tokens])
    writer.add_token_merges([it if isinstance(it, str) else " ".join(it) for it in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in load_file(source / "model.safetensors").items():
        weights, new_name = stored.astype(numpy.float32), names.get_name(name, [".weight"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring features, where Transformers pairs a head's two halves.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        writer.add_tensor(new_name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def smollm2() -> Path:
    path = FOLDER / "smollm2-135m.gguf"
    if not path.exists():
        files = "config.json", "tokenizer.json", "model.safetensors"
        FOLDER.mkdir(parents=True, exist_ok=True)
        source = fetch("HuggingFaceTB/SmolLM2-135M-Instruct", *files).parent
        write_gguf(source, path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def path_of(model: str) -> Path:
    if model == "minilm":
        files = "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"
        return fetch("sentence-transformers/all-MiniLM-L6-v2", *files).parent
    if model == "minilm.onnx":
        return fetch("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    if model == "smollm2.gguf":
        return smollm2()
    sys.exit(__doc__)


try:
    print(path_of(sys.argv[-1]))
except huggingface_hub.errors.HfHubHTTPError as error:
    print(error, file=sys.stderr)
    sys.exit(77 if error.response.status_code in (401, 403, 404) else 1)
