import copy

import torch
from torch import nn

from adaptreg_train.optimiser import make_optimiser


def test_muon_steps_as_torchs_own_on_a_hidden_layer_and_as_adam_on_the_rest():
    torch.manual_seed(0)
    ours = nn.ModuleDict({"hidden": nn.Conv3d(4, 12, 3), "mean_head": nn.Conv3d(12, 3, 1)})
    theirs, start = copy.deepcopy(ours), ours.hidden.weight.detach().flatten(1).clone()
    matrix = theirs.hidden.weight = nn.Parameter(start.clone())
    optimisers = [
        make_optimiser("muon", ours, 0.01),
        torch.optim.Muon([matrix], 0.01, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam([values for values in theirs.parameters() if values is not matrix], 0.01),
    ]
    for _ in range(4):
        for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.reshape(other.shape).clone()
        for optimiser in optimisers:
            optimiser.step()
    # torch orthogonalises in bfloat16.
    assert (ours.hidden.weight.flatten(1) - matrix).norm() < 0.03 * (matrix - start).norm()
    assert torch.allclose(ours.hidden.bias, theirs.hidden.bias)
    assert torch.allclose(ours.mean_head.weight, theirs.mean_head.weight)
