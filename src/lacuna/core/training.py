"""Runs a Lightning module quietly, for a fixed number of steps."""

import copy
import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments import LightningEnvironment

from lacuna.core.errors import LacunaError
from lacuna.core.progress import Advance, activity


class _Recorder(pl.Callback):
    """Keeps each step's loss and advances the progress bar."""

    def __init__(self, advance: Advance) -> None:
        self.advance = advance
        self.losses: list[torch.Tensor] = []

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, *_: Any) -> None:
        self.losses.append(outputs["loss"].detach())
        self.advance()


def device_for(accelerator: str) -> str:
    """Return the device to train on, "cuda" or "cpu", for the setting `accelerator`.

    "auto" takes a CUDA GPU if one works. Lightning's own "auto" may pick Apple's GPU, which is
    untested.
    """
    if accelerator == "cpu":
        return "cpu"
    if not torch.cuda.is_available():
        if accelerator == "cuda":
            raise LacunaError(
                "a GPU is asked for, but PyTorch finds no CUDA GPU; use trainer=auto or trainer=cpu"
            )
        return "cpu"
    try:
        _compute_on_gpu()
    except Exception as error:  # its type depends on the driver and on PyTorch's build
        cause = str(error).strip().partition("\n")[0]
        fault = f"PyTorch finds a GPU but cannot compute on it ({cause})"
        if accelerator == "cuda":
            raise LacunaError(
                f"{fault}; use trainer=cpu, or a build of PyTorch that supports this GPU"
            ) from None
        _warn_once(f"{fault}, so Lacuna trains on the CPU.")
        return "cpu"
    return "cuda"


def _compute_on_gpu() -> None:
    """A GPU counts as available even if PyTorch was built without kernels for it."""
    ones = torch.ones(2, 2, device="cuda")
    (ones @ ones).sum().item()  # CUDA may report an error only when a result is read


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def train(module: pl.LightningModule, steps: int, device: str, description: str) -> list[float]:
    """Train the module's parameters and buffers in place, and return each step's loss.

    The module ends on the CPU. Other attributes that a training step assigns are not kept.

    Args:
        description: The text beside the progress bar.
    """
    with (
        activity(description, steps) as advance,
        _quiet(),
        _interruptible(),
        TemporaryDirectory() as empty,
    ):
        recorder = _Recorder(advance)
        trainer = pl.Trainer(
            accelerator=device,
            devices=1,
            max_epochs=1,
            barebones=True,
            default_root_dir=empty,  # under Slurm, it would resume any checkpoint found there
            callbacks=[recorder],
            plugins=[LightningEnvironment()],  # one process, also inside a Slurm job
        )
        # A trainer's reference cycles keep it, and all that it holds, until garbage is collected.
        # So it gets a shallow copy, which shares the module's tensors and is emptied afterwards.
        borrowed = copy.copy(module)
        trainer.fit(borrowed, train_dataloaders=range(steps))
        vars(borrowed).clear()
        trainer.optimizers = []
    losses = torch.stack(recorder.losses)
    if not losses.isfinite().all():
        raise LacunaError("the loss is not finite; scale the input or lower the learning rate")
    return losses.tolist()


@contextmanager
def _quiet() -> Iterator[None]:
    previous = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Lightning answers Ctrl-C by ignoring it from then on and exiting; undo both."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        signal.signal(signal.SIGINT, handler)
        raise KeyboardInterrupt from stop
