"""AdamW, with all of its state in named tensors."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

BETAS = (0.9, 0.99)
LARGEST_GRADIENT = 1.0


class Optimiser:
    """PyTorch's fused step, without its Optimizer class, which takes a second to import."""

    def __init__(self, model: nn.Module, weight_decay: float) -> None:
        self._weights: list[Tensor] = list(model.parameters())
        self._weight_decay = weight_decay
        self._means = [torch.zeros_like(weights) for weights in self._weights]
        self._squares = [torch.zeros_like(weights) for weights in self._weights]
        self._steps = [weights.new_zeros(()) for weights in self._weights]

    @property
    def state(self) -> dict[str, Tensor]:
        tensors = [*self._means, *self._squares, *self._steps]
        return {str(index): tensor for index, tensor in enumerate(tensors)}

    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradients = [part.contiguous() for part in torch.autograd.grad(loss, self._weights)]
        with torch.no_grad():
            length = torch.stack(torch._foreach_norm(gradients)).norm()
            adamw(
                self._weights,
                gradients,
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                grad_scale=(length / LARGEST_GRADIENT).clamp(min=1),
                amsgrad=False,
                beta1=BETAS[0],
                beta2=BETAS[1],
                lr=learning_rate,
                weight_decay=self._weight_decay,
                eps=1e-8,
                maximize=False,
            )
