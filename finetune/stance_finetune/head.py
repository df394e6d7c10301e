"""Fits only an encoder's last layer, over what the frozen model makes of each text."""

from collections.abc import Sequence

import torch

from lm_eval_stance.backends.encoder.packing import outputs_of
from stance_finetune.lora import last_layer
from stance_finetune.students.encoder import EncoderExample, EncoderStudent

# On the squared change in weights, against the loss summed over rows. It was chosen as
# recipes/encoder.yaml was.
_PENALTY = 2.0


def fit_head(student: EncoderStudent, examples: Sequence[EncoderExample]) -> None:
    layer = last_layer(student.model)
    features, logits = _read(student, layer, examples)
    targets = student.targets(examples)
    change = torch.zeros(layer.weight.shape, requires_grad=True)
    optimizer = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> torch.Tensor:
        loss = student.loss_of_logits(logits + features @ change.T, targets) * len(examples)
        loss = loss + _PENALTY * change.square().sum()
        (change.grad,) = torch.autograd.grad(loss, change)
        return loss.detach()

    optimizer.step(objective)  # type: ignore[no-untyped-call]
    with torch.no_grad():
        layer.weight += change.to(layer.weight.device)


def _read(
    student: EncoderStudent, layer: torch.nn.Linear, examples: Sequence[EncoderExample]
) -> tuple[torch.Tensor, torch.Tensor]:
    """What goes into the layer and comes out of the model, for each text."""
    texts = [text for each in examples for text in each.texts]
    outputs = sum(map(outputs_of, texts))
    features = torch.empty(outputs, layer.in_features)
    logits = torch.empty(outputs, layer.out_features)
    went_in: list[torch.Tensor] = []
    with layer.register_forward_hook(lambda _, inputs, __: went_in.append(inputs[0])):
        for batch, found in student.encoder.logits(texts):
            features[batch], logits[batch] = went_in.pop().float().cpu(), found.cpu()
    return features, logits
