"""The same model from PyTorch's `nn.Transformer`, eager or compiled."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from benchmarks.contenders.protocol import compete, load_batches


class Translation(nn.Module):
    def __init__(self, sizes: dict[str, Any]) -> None:
        super().__init__()
        width, layers = sizes["d_model"], sizes["layers"]
        self.table = nn.Embedding(sizes["vocabulary_size"], width)
        nn.init.normal_(self.table.weight, std=width**-0.5)
        angles = torch.arange(256)[:, None] * 10_000 ** -(torch.arange(0, width, 2) / width)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], -1).flatten(1))
        self.dropout = nn.Dropout(sizes["dropout"])
        self.core = nn.Transformer(
            width, sizes["heads"], layers, layers, sizes["d_ff"], sizes["dropout"], batch_first=True
        )
        # The paper has no dropout on attention weights or inside the feed-forward network, and no
        # norm after a stack, so the peer is spared that work.
        self.core.encoder.norm = self.core.decoder.norm = None
        for layer in (*self.core.encoder.layers, *self.core.decoder.layers):
            layer.dropout = nn.Identity()
        for module in self.core.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0

    def embed(self, ids: torch.Tensor) -> torch.Tensor:
        scaled = self.table(ids) * self.table.embedding_dim**0.5
        return self.dropout(scaled + self.positions[: ids.shape[1]])

    def forward(
        self, source: torch.Tensor, target: torch.Tensor, labels: torch.Tensor
    ) -> torch.Tensor:
        x = self.core(
            self.embed(source),
            self.embed(target),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1], target.device),
            src_key_padding_mask=source == 0,
            memory_key_padding_mask=source == 0,
            tgt_is_causal=True,
        )
        return self.loss(x, labels)

    def compile_regions(self) -> None:
        """Layers of a kind share their code. As one graph, compiling takes many times as long."""
        for layer in (*self.core.encoder.layers, *self.core.decoder.layers):
            layer.compile(dynamic=True)
        for name in ("embed", "loss"):
            setattr(self, name, torch.compile(getattr(self, name), dynamic=True))

    def loss(self, x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits = (x @ self.table.weight.T).flatten(0, 1)
        return nn.functional.cross_entropy(
            logits, labels.flatten(), ignore_index=0, label_smoothing=0.1
        )


def prepare(
    sizes: dict[str, Any], batches: str, precision: str, compiled: bool, device: str = "cpu"
) -> Callable[[], float]:
    arrays, tokens = load_batches(batches)
    tensors = [[torch.from_numpy(x).long() for x in (*inputs, labels)] for inputs, labels in arrays]
    model = Translation(sizes).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, (0.9, 0.98), 1e-9, fused=True)
    if compiled:
        model.compile_regions()

    def one_round() -> float:
        for batch in tensors:
            with torch.autocast(device, torch.bfloat16, enabled=precision == "mixed_bfloat16"):
                loss = model(*(ids.to(device, non_blocking=True) for ids in batch))
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        if device == "cuda":
            torch.cuda.synchronize()  # The clock must wait for the queued steps.
        return tokens

    return one_round


if __name__ == "__main__":
    compete(prepare)
