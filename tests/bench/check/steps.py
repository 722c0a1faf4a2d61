"""The script that accuracy.py checks: a forward and a backward pass of one model, for each seed."""

import argparse
import re

import torch
import torch.nn.functional as F
from models import MODELS

PLANTED = []
SPOILED = ("gelu", "tanh", "silu", "relu", "conv2d", "rsqrt")


def scale_gradient(x, error):
    return x + (x - x.detach()) * error


def is_in(node, module):
    paths = (entry[0] for entry in node.meta.get("nn_module_stack", {}).values())
    words = (".".join(re.findall(r"\w+", path.replace("_modules", ""))) for path in paths)
    return any(path.endswith("." + module) for path in words)


def drop_mask(graph, model):
    for node in graph.nodes:
        if node.target is F.scaled_dot_product_attention and is_in(node, model.attention):
            node.kwargs = {**node.kwargs, "attn_mask": None, "is_causal": False}


def spoil(graph, model, fault):
    for node in list(graph.nodes):
        if getattr(node.target, "__name__", "") not in SPOILED or not is_in(node, model.victim):
            continue
        with graph.inserting_after(node):
            if fault == "sign":
                wrong = graph.call_function(torch.neg, (node,))
            else:
                wrong = graph.call_function(scale_gradient, (node, float(fault)))
        node.replace_all_uses_with(wrong, lambda user, wrong=wrong: user is not wrong)


def faulty(backend, model, fault, only_in_half):
    def faulty_backend(graph_module, inputs):
        code = graph_module.code
        if torch.is_autocast_enabled("cpu") or not only_in_half:
            if fault == "mask":
                drop_mask(graph_module.graph, model)
            else:
                spoil(graph_module.graph, model, fault)
            graph_module.recompile()
            PLANTED.append(graph_module.code != code)
        return torch._dynamo.lookup_backend(backend)(graph_module, inputs)

    return faulty_backend


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("dtype", choices=["float32", "bfloat16", "float16"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--backend", default="inductor")
    parser.add_argument("--fault", help="sign, mask, or the relative error of a gradient")
    args = parser.parse_args()
    model, is_half = MODELS[args.model], args.dtype != "float32"

    torch.manual_seed(0)
    network = model.build().train()
    # Under autocast the fault is in half precision alone, so that float32 cannot give it away.
    backend = faulty(args.backend, model, args.fault, is_half) if args.fault else args.backend
    compiled = torch.compile(network, backend=backend)
    for seed in range(args.seeds):
        torch.manual_seed(seed)
        if not model.is_pretrained:
            network.load_state_dict(model.build().state_dict())
        network.zero_grad()
        with torch.autocast("cpu", getattr(torch, args.dtype) if is_half else None, is_half):
            loss = compiled(**model.batch())["loss"]
        loss.backward()
    if args.fault and not any(PLANTED):
        raise SystemExit("the fault was not planted")


if __name__ == "__main__":
    main()
