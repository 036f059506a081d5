"""From a config to the objects that it names, checked before any work starts."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from lacuna.config.compose import compose
from lacuna.config.groups import choices
from lacuna.config.quoting import literal
from lacuna.core.errors import ChoiceError, LacunaError, MismatchError
from lacuna.core.parameters import Seed, Text, check_parameters
from lacuna.models.epmd import GivenEdges
from lacuna.pipeline.completion import Completion
from lacuna.pipeline.pipeline import Pipeline
from lacuna.protocols.base import SplitProtocol
from lacuna.protocols.holdout import Holdout
from lacuna.protocols.imputation import ImputationStudy
from lacuna.sources.base import Source
from lacuna.sources.edges import read_edges

_PIPELINE_GROUPS = ("task", "features", "scaling", "imputer", "model")


@dataclass
class Tracking:
    experiment: Text
    run_name: Text
    upload_rows: bool

    def check_settings(self) -> None:
        if len(self.experiment) > 256:
            raise LacunaError("experiment must have at most 256 characters, for MLflow")


@dataclass
class Experiment:
    source: Source
    external: Source | None
    pipeline: Pipeline
    protocol: SplitProtocol | ImputationStudy
    completion: Completion
    tracking: Tracking
    cache_dir: Text | None
    seed: Seed
    report: bool
    save_model: bool
    config: dict[str, Any]

    def check_settings(self) -> None:
        column, sources = self.pipeline.task.column, [*filter(None, (self.source, self.external))]
        for source in sources:
            if not isinstance(source, Source):
                raise LacunaError("a data set must be a subclass of lacuna.sources.base.Source")
            if column not in source.outcomes:
                tasks = {name: _column_of(name) for name in choices("task")}
                able = [f"task={t}" for t, its in tasks.items() if its in source.outcomes]
                cause = f"{type(source).__name__} has no {column} outcome"
                raise MismatchError(cause, choices=able)
        stage = self.pipeline.representation
        if stage.needs_admission_text and not all(each.has_admission_text for each in sources):
            cause = "this data set has no admission text"
            raise MismatchError(cause, choices=["model/graph=neighbours"])
        if stage.featuriser.carry_forward and not self.source.has_series:
            cause = "imputer=locf needs series, which a table lacks"
            raise MismatchError(cause, choices=_fillers())
        if isinstance(self.protocol, ImputationStudy):
            self.table_imputer()
        if self.external is None:
            return
        if not isinstance(self.protocol, Holdout) or self.protocol.by is not None:
            raise LacunaError("an external data set is the split; use protocol=holdout, without by")
        if stage.given_edges:
            raise LacunaError("edges cannot name the episodes of an external data set")

    def check_for_training(self) -> None:
        """`describe`, `impute` and a test of an imputer learn no outcome, so they need less."""
        if not isinstance(self.protocol, ImputationStudy):
            hour_is_stated = getattr(self.pipeline.task, "hour", None) is not None
            for group, source in {"dataset": self.source, "external": self.external}.items():
                if source is not None:
                    source.check_for_training(group, hour_is_stated)

    def check_device(self) -> None:
        """Where the job runs, since a cluster's login host may have no GPU."""
        if self.config["trainer"]["accelerator"] == "cuda":
            from lacuna.core.training import device_for

            device_for("cuda")

    def holdout(self) -> Holdout:
        """The protocol, for a search."""
        if type(self.protocol) is not Holdout:
            raise LacunaError(
                "a search needs protocol=holdout: under any other, its choice would rest on labels "
                "that a fold or a subsample must not see"
            )
        return self.protocol

    def table_imputer(self) -> Any:
        """The imputer, for a job that fills single cells."""
        stage = self.pipeline.representation
        if stage.imputer is None or stage.featuriser.carry_forward:
            raise ChoiceError("filling a table's cells needs another imputer", _fillers())
        return stage.imputer

    def config_as_yaml(self) -> str:
        return OmegaConf.to_yaml(literal(self.config))


def _fillers() -> list[str]:
    return [f"imputer={n}" for n in choices("imputer") if n not in ("none", "locf")]


def _fitting_choices(group: str, parts: dict[str, Any]) -> list[str]:
    fitting = []
    for name in choices(group):
        config = compose([f"{group}={name}"])
        with suppress(MismatchError):
            Pipeline.assemble(**parts | {g: build_group(config, g) for g in {group, "imputer"}})
            fitting.append(f"{group}={name}")
    return fitting


def _column_of(task: str) -> str:
    return build_group(compose([f"task={task}"]), "task").column


def edges_from_file(path: str) -> GivenEdges:
    """`model/graph=edges`. The graph holds the edges, so that the cache goes by their content."""
    return GivenEdges(read_edges(path))


def build_run(config: DictConfig) -> Experiment:
    experiment = build(config)
    if config.out is not None or config.draws is not None or config.use_label:
        raise LacunaError(
            "out, draws and use_label are for the command lacuna impute; the folder of a run or "
            "a sweep is hydra.run.dir"
        )
    experiment.check_for_training()
    return experiment


def build(config: DictConfig) -> Experiment:
    if "search" in config or "experiment" in config:
        raise LacunaError("search and experiment run many jobs, so only plain lacuna takes them")
    if unused := [key for key in config.trainer if key != "accelerator"]:
        raise LacunaError(f"trainer.{unused[0]!s} has no effect; a trainer only chooses the device")
    source = build_group(config, "dataset")
    parts = {group: build_group(config, group) for group in _PIPELINE_GROUPS}
    protocol, tracking = build_group(config, "protocol"), build_group(config, "tracking")
    try:
        pipeline = Pipeline.assemble(**parts)
    except MismatchError as error:
        raise ChoiceError(error.cause, _fitting_choices(error.group, parts)) from None
    plain: Any = OmegaConf.to_container(config, resolve=True)
    experiment = Experiment(
        source,
        build_group(config, "external"),
        pipeline,
        protocol,
        Completion(out=config.out, draws=config.draws, use_label=config.use_label),
        tracking,
        config.cache_dir,
        config.seed,
        config.report,
        config.save_model,
        plain,
    )
    check_parameters(experiment)
    return experiment


def build_group(config: DictConfig, group: str) -> Any:
    node = config.get(group)
    if node is None and group in ("imputer", "external"):
        return None
    if not (isinstance(node, DictConfig) and "_target_" in node):
        raise LacunaError(f"{group} must be a group of settings with a _target_, not {node!r}")
    try:
        built = instantiate(node, _convert_="all", _execution_whitelist_=config.allowed_targets[:])
        check_parameters(built)
        if hasattr(built, "_parameter_constraints"):  # scikit-learn's own would wait until fit
            built._validate_params()  # noqa: SLF001
    except (InstantiationException, ImportError, TypeError, ValueError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        if "whitelist" in cause:
            cause = "its _target_ is from a package that allowed_targets does not list"
        raise LacunaError(f"{group}: {cause}") from error
    return built
