"""pytorch-forecasting's Temporal Fusion Transformer, forecasting quantiles of the change in AI intensity.

It is fed ready-made tensors. The library's own data set drops short histories, invents rows for gaps, and
cannot forecast for a firm that it did not train on.
"""

import copy
import math
from collections.abc import Sequence

import lightning
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from pytorch_forecasting import QuantileLoss, TemporalFusionTransformer
from torch.utils.data import BatchSampler, DataLoader, RandomSampler

from laborlens.forecast.settings import TftSettings
from laborlens.forecast.windows import CATEGORIES, FEATURES, Windows

_PATIENCE = 5
_PREDICTION_BATCH = 4096


def fit_and_predict(windows: Windows, quantiles: Sequence[float], settings: TftSettings, seed: int) -> np.ndarray:
    """Trains on the training firms. Returns changes for all windows, as (windows, horizons, quantiles)."""
    torch.manual_seed(seed)
    model = _Forecaster(windows, quantiles, settings)
    train = windows.labelled("train")
    batches = BatchSampler(RandomSampler(train), settings.batch_size, drop_last=False)
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=settings.epochs,
        gradient_clip_val=1.0,
        plugins=[LightningEnvironment()],
        barebones=True,
    )
    trainer.fit(model, DataLoader(train, sampler=batches, batch_size=None))
    model.load_state_dict(model.best_state)
    # Quantiles are fitted apart, and can cross.
    return np.sort(model.predict(np.arange(len(windows.rows))).numpy(), axis=-1).astype(np.float64)


class _Forecaster(lightning.LightningModule):
    def __init__(self, windows: Windows, quantiles: Sequence[float], settings: TftSettings) -> None:
        super().__init__()
        self._windows = windows
        self._settings = settings
        self._quantiles = torch.tensor(quantiles)
        self._changes = torch.tensor(windows.changes, dtype=torch.float32)
        self._best = (math.inf, 0)
        self.network = TemporalFusionTransformer(
            hidden_size=settings.hidden_size,
            output_size=len(quantiles),
            loss=QuantileLoss(list(quantiles)),
            max_encoder_length=settings.history,
            x_categoricals=list(CATEGORIES),
            static_categoricals=list(CATEGORIES),
            embedding_sizes={name: (int(windows.categories[:, n].max()) + 1, 4) for n, name in enumerate(CATEGORIES)},
            x_reals=[*FEATURES, "years_ahead"],
            time_varying_reals_encoder=list(FEATURES),
            time_varying_reals_decoder=["years_ahead"],
            output_transformer=lambda output: output["prediction"],
        )

    def forward(self, rows: np.ndarray) -> torch.Tensor:
        history = torch.nn.functional.pad(torch.from_numpy(self._windows.history[rows]), (0, 1))
        categories = torch.from_numpy(self._windows.categories[rows])[:, None]
        size, years, width = history.shape
        horizons = self._changes.shape[1]
        future = torch.zeros(size, horizons, width)
        future[..., -1] = torch.arange(1, horizons + 1) / horizons
        inputs = {
            "encoder_cont": history,
            "encoder_cat": categories.expand(-1, years, -1),
            "encoder_lengths": torch.full((size,), years),
            "decoder_cont": future,
            "decoder_cat": categories.expand(-1, horizons, -1),
            "decoder_lengths": torch.full((size,), horizons),
            "target_scale": torch.zeros(size, 2),
        }
        return self.network(inputs).prediction

    @torch.no_grad()
    def predict(self, rows: np.ndarray) -> torch.Tensor:
        self.eval()
        return torch.cat(
            [self(rows[start : start + _PREDICTION_BATCH]) for start in range(0, len(rows), _PREDICTION_BATCH)]
        )

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        rows = batch.numpy()
        return self._pinball(self(rows), rows)

    def on_train_epoch_end(self) -> None:
        rows = self._windows.labelled("validation")
        loss = self._pinball(self.predict(rows), rows).item()
        self.train()
        if loss < self._best[0]:
            self._best, self.best_state = (loss, self.current_epoch), copy.deepcopy(self.state_dict())
        self.trainer.should_stop = self.current_epoch - self._best[1] >= _PATIENCE

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self._settings.learning_rate)

    def _pinball(self, predicted: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        """Over the known targets only: a gap or a year after the origin is no label."""
        known = ~self._changes[rows].isnan()
        errors = self._changes[rows][known][:, None] - predicted[known]
        return torch.maximum(self._quantiles * errors, (self._quantiles - 1) * errors).mean()
