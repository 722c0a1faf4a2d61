"""Real architectures, each with a batch and a loss. Those that are not pretrained are small."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F

WORDS = 500
TEXT = {"vocab_size": WORDS, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}


@dataclass
class Model:
    build: Callable
    batch: Callable
    victim: str  # The module in which a fault is planted.
    attention: str = ""  # The one whose mask is dropped.
    is_pretrained: bool = False


def hub(auto, kind, **config):
    def build():
        import transformers

        made = transformers.AutoConfig.for_model(kind, **config)
        return getattr(transformers, auto).from_config(made)

    return build


def pretrained(auto, name):
    def build():
        import transformers

        return getattr(transformers, auto).from_pretrained(name)

    return build


class Classifier(torch.nn.Module):
    def __init__(self, name, **options):
        import timm

        super().__init__()
        self.net = timm.create_model(name, **options)

    def forward(self, images, labels):
        logits = self.net(images)
        return {"loss": F.cross_entropy(logits, labels), "logits": logits}


def tokens(**more):
    def batch():
        ids = torch.randint(5, WORDS, (4, 16))
        mask = (torch.arange(16) < torch.tensor([[16], [12], [9], [5]])).long()
        return {"input_ids": ids, "attention_mask": mask, "labels": ids, **more}

    return batch


def images(size):
    return lambda: {"images": torch.randn(8, 3, size, size), "labels": torch.randint(10, (8,))}


CAUSAL = "AutoModelForCausalLM"
DECODER = {**TEXT, "intermediate_size": 128, "num_key_value_heads": 2}
MODELS = {
    "bert": Model(
        hub("AutoModelForMaskedLM", "bert", **TEXT, intermediate_size=128),
        tokens(),
        "bert.encoder.layer.1.intermediate.intermediate_act_fn",
        "bert.encoder.layer.1.attention.self",
    ),
    "gpt2": Model(
        hub(CAUSAL, "gpt2", vocab_size=WORDS, n_embd=64, n_layer=2, n_head=4),
        tokens(use_cache=False),
        "transformer.h.0.mlp.act",
        "transformer.h.0.attn",
    ),
    "llama": Model(
        hub(CAUSAL, "llama", **DECODER),
        tokens(),
        "model.layers.1.mlp.act_fn",
        "model.layers.0.self_attn",
    ),
    "mixtral": Model(
        hub(CAUSAL, "mixtral", **DECODER, num_local_experts=4, num_experts_per_tok=2),
        tokens(use_cache=False),
        "model.layers.0.input_layernorm",
        "model.layers.1.self_attn",
    ),
    "t5": Model(
        hub(
            "AutoModelForSeq2SeqLM",
            "t5",
            **{"vocab_size": WORDS, "d_model": 64, "d_kv": 16, "d_ff": 128},
            **{"num_layers": 1, "num_heads": 4, "decoder_start_token_id": 0},
        ),
        tokens(use_cache=False),
        "encoder.block.0.layer.1.DenseReluDense.act",
    ),
    "vit": Model(
        lambda: Classifier("vit_tiny_patch16_224", img_size=64, depth=2, num_classes=10),
        images(64),
        "net.blocks.0.mlp.act",
    ),
    "convnext": Model(
        lambda: Classifier("convnext_atto", depths=(1, 1, 1, 1), num_classes=10, ls_init_value=0.5),
        images(64),
        "net.stages.1.blocks.0.mlp.act",
    ),
    "resnet18": Model(
        lambda: Classifier("resnet18.a1_in1k", pretrained=True),
        images(64),
        "net.layer3.0.conv2",
        is_pretrained=True,
    ),
    "distilgpt2": Model(
        pretrained(CAUSAL, "distilbert/distilgpt2"),
        tokens(use_cache=False),
        "transformer.h.4.mlp.act",
        "transformer.h.2.attn",
        is_pretrained=True,
    ),
}
