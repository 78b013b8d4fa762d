"""pytorch-forecasting's Temporal Fusion Transformer, forecasting quantiles of the change.

It is fed ready-made tensors. The library's own data set drops short histories, invents rows for gaps, and
cannot forecast for a firm that it did not train on.
"""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import lightning
import numpy as np
import pandas as pd
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from pytorch_forecasting import QuantileLoss, TemporalFusionTransformer
from torch.utils.data import BatchSampler, DataLoader, RandomSampler

from laborlens.forecast.penalty import Envelope
from laborlens.forecast.settings import TftSettings
from laborlens.forecast.windows import Windows, variable

_PATIENCE = 5
_PREDICTION_BATCH = 4096
# The network is small. With more windows than this, it is validated between samples of them.
_EPOCH, _VALIDATION = 20_000, 10_000


def fit(
    train: Windows,
    validation: Windows,
    quantiles: Sequence[float],
    effect: Mapping[str, float] | None,
    settings: TftSettings,
    seed: int,
) -> tuple["Network", "Network"]:
    """The network without the penalty, and the one whose weight of it did best on the validation firms."""
    envelope = Envelope.of(effect, train.changes) if effect else None
    validation = validation.sample(_VALIDATION, seed)

    def trained(weight: float) -> Network:
        torch.manual_seed(seed)
        network = Network(train, validation, quantiles, envelope, weight, settings)
        windows = RandomSampler(range(len(train)), num_samples=min(len(train), _EPOCH))
        batches = BatchSampler(windows, settings.batch_size, drop_last=False)
        trainer = lightning.Trainer(
            accelerator="cpu",
            max_epochs=settings.epochs,
            gradient_clip_val=1.0,
            plugins=[LightningEnvironment()],
            barebones=True,
        )
        trainer.fit(network, DataLoader(np.arange(len(train)), sampler=batches, batch_size=None))
        network.load_state_dict(network.best_state)
        return network

    plain = trained(0.0)
    # If no training forecast ever left the envelope, every weight would train this same network.
    weights = sorted(set(settings.penalties) - {0}) if plain.left_envelope else []
    return plain, min([plain, *map(trained, weights)], key=lambda network: network.least_loss)


class Network(lightning.LightningModule):
    def __init__(
        self,
        train: Windows,
        validation: Windows,
        quantiles: Sequence[float],
        envelope: Envelope | None,
        weight: float,
        settings: TftSettings,
    ) -> None:
        super().__init__()
        self.weight, self.left_envelope, self.least_loss, self._best_epoch = weight, False, math.inf, 0
        self._train, self._validation, self._envelope, self._settings = train, validation, envelope, settings
        self._quantiles = torch.tensor(quantiles)
        # Users' names stay out of the modules' names.
        static, past, future = (
            [f"{kind}{number}" for number in range(len(channels))]
            for kind, channels in zip(("static", "past", "future"), _channels(train), strict=True)
        )
        levels = [int(codes.max()) + 1 for codes in train.of_kind("category").values()]
        categories = {f"category{number}": (count, 4) for number, count in enumerate(levels)}
        self.network = TemporalFusionTransformer(
            hidden_size=settings.hidden_size,
            output_size=len(quantiles),
            loss=QuantileLoss(list(quantiles)),
            max_encoder_length=train.inputs["own:path"].shape[1],
            x_categoricals=list(categories),
            static_categoricals=list(categories),
            embedding_sizes=categories,
            x_reals=[*static, *past, *future],
            static_reals=static,
            time_varying_reals_encoder=past,
            time_varying_reals_decoder=future,
            output_transformer=lambda output: output["prediction"],
        )

    def forward(self, windows: Windows) -> Any:
        static, past, future = (np.stack([values for _, values in kind], axis=-1) for kind in _channels(windows))
        (size, years, _), horizons = past.shape, future.shape[1]
        encoder = [static.repeat(years, axis=1), past, np.zeros((size, years, future.shape[2]))]
        decoder = [static.repeat(horizons, axis=1), np.zeros((size, horizons, past.shape[2])), future]
        codes = np.array(list(windows.of_kind("category").values()), int).reshape(-1, size)
        categories = torch.from_numpy(codes.T)[:, None]
        return self.network(
            {
                "encoder_cont": _tamed(encoder),
                "encoder_cat": categories.expand(-1, years, -1),
                "encoder_lengths": torch.full((size,), years),
                "decoder_cont": _tamed(decoder),
                "decoder_cat": categories.expand(-1, horizons, -1),
                "decoder_lengths": torch.full((size,), horizons),
                "target_scale": torch.zeros(size, 2),
            }
        )

    def predict(self, windows: Windows) -> np.ndarray:
        predicted = torch.cat([output.prediction for output in self._outputs(windows)])
        # Quantiles are fitted apart, and can cross.
        return np.sort(predicted.numpy(), axis=-1).astype(np.float64)

    def selection(self, windows: Windows) -> pd.DataFrame:
        """A row for each yearly variable: its selection weight in each past year, by each horizon's attention to it."""
        weights = sum(
            torch.einsum("bht,btv->vh", output.encoder_attention.mean(2), output.encoder_variables.squeeze(2))
            for output in self._outputs(windows)
        )
        table = pd.DataFrame(np.asarray(weights, float), [variable(name) for name, _ in _channels(windows)[1]])
        return table.groupby(level=0).sum() / table.sum()

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        windows = self._train.take(batch.numpy())
        predicted = self(windows).prediction
        loss = self._pinball(predicted, windows)
        if self._envelope:
            excess = self._envelope.excess(predicted[..., 1]).mean()
            self.left_envelope |= bool(excess > 0)
            loss = loss + self.weight * excess
        return loss

    def on_train_epoch_end(self) -> None:
        loss = self._pinball(torch.from_numpy(self.predict(self._validation)), self._validation).item()
        self.train()
        if loss < self.least_loss:
            self.least_loss, self._best_epoch = loss, self.current_epoch
            self.best_state = copy.deepcopy(self.state_dict())
        self.trainer.should_stop = self.current_epoch - self._best_epoch >= _PATIENCE

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self._settings.learning_rate)

    @torch.no_grad()
    def _outputs(self, windows: Windows) -> Iterator[Any]:
        self.eval()
        for start in range(0, len(windows), _PREDICTION_BATCH):
            yield self(windows.take(slice(start, start + _PREDICTION_BATCH)))

    def _pinball(self, predicted: torch.Tensor, windows: Windows) -> torch.Tensor:
        """Over the known targets only: a gap or a year after the origin is no label."""
        changes = torch.tensor(windows.changes, dtype=torch.float32)
        known = ~changes.isnan()
        errors = changes[known][:, None] - predicted[known]
        return torch.maximum(self._quantiles * errors, (self._quantiles - 1) * errors).mean()


def _channels(windows: Windows) -> tuple[list[tuple[str, np.ndarray]], ...]:
    """The static, past and future inputs, each with a column for each of its years. A missing year has no noise."""
    inputs, horizons = windows.inputs, windows.changes.shape[1]
    static = {"own:level": inputs["own:level"]} | windows.of_kind("covariate")
    # The latest indicators also go in as context. Through the encoder alone, some seeds never find them.
    static |= {name: values[:, -1] for name, values in windows.of_kind("indicator").items()}
    past = [("own:path", inputs["own:path"]), ("own:level", inputs["own:path"] + inputs["own:level"][:, None])]
    past += [("noise", inputs["noise"]), *windows.of_kind("indicator").items()]
    ahead = np.tile(np.arange(1, horizons + 1) / horizons, (len(windows), 1))
    future = [("known:years ahead", ahead), *windows.of_kind("known").items()]
    return [(name, values[:, None]) for name, values in static.items()], past, future


def _tamed(parts: list[np.ndarray]) -> torch.Tensor:
    """One far outlier would otherwise swamp a batch."""
    return torch.from_numpy(np.concatenate(parts, axis=-1)).float().nan_to_num().asinh()
