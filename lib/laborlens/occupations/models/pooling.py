"""Weights that join several scores of each code into calibrated probabilities."""

import torch

from laborlens.occupations.models.labels import surprise

_CANDIDATES = 64


def shortlisted(evidence: torch.Tensor, scores: torch.Tensor, allowed: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Evidence (titles, codes, kinds) for the likeliest codes only, with the likeliest right one always among them."""
    right = scores.masked_fill(~allowed, -torch.inf).argmax(1, keepdim=True)
    codes = scores.scatter(1, right, torch.inf).topk(min(_CANDIDATES, scores.shape[1])).indices
    return evidence.take_along_dim(codes[..., None], 1), allowed.gather(1, codes)


def fitted(evidence: torch.Tensor, allowed: torch.Tensor, prior: torch.Tensor, spread: float) -> torch.Tensor:
    """A conditional logit with a normal prior, so that a few titles move the weights only a little."""
    weights = prior.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        penalty = ((weights - prior) / spread).square().sum() / 2
        mean = (surprise(evidence @ weights, allowed).sum() + penalty) / len(evidence)
        mean.backward()
        return mean

    optimizer.step(loss)
    return weights.detach()


def sharpness(scores: torch.Tensor, allowed: torch.Tensor) -> float:
    """One over the temperature at which these scores are best calibrated."""
    return max(0.05, fitted(scores[..., None], allowed, torch.ones(1), spread=0.5).item())
