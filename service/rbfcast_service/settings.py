"""Every setting of the service. Each is also an RBFCAST_* environment variable."""

from pathlib import Path

import platformdirs
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from rbfcast.core.options import MAX_HORIZON, MAX_POINTS, Limits
from rbfcast_service import capacity

MEGABYTE = 2**20

_IDLE_BYTES = 400 * MEGABYTE  # of the service itself
_LIBRARY_BYTES = 250 * MEGABYTE  # Every fit's size includes these, though all share them.
_USUAL_FIT_BYTES = 500 * MEGABYTE  # beside those, for a series of any length
_SERVING_SHARES = {"compute_bytes": 0.35, "transfer_bytes": 0.1, "cache_bytes": 0.05}


class Settings(BaseSettings):
    """The settings, from arguments or else the environment. docs/deployment.md describes each."""

    # Compose files pass unset variables on as empty strings.
    model_config = SettingsConfigDict(env_prefix="RBFCAST_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("rbfcast", appauthor=False))
    api_key: SecretStr | None = None
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    database_url: SecretStr | None = None
    database_wait: float = Field(default=60, ge=0, allow_inf_nan=False)
    # Capped, since every slot may hold a large fit in memory.
    workers: int = Field(default_factory=lambda: min(capacity.cores(), 8), ge=0)
    # Heartbeats are stamped in whole seconds on SQLite, so a shorter timeout would condemn the living.
    worker_timeout: float = Field(default=10, ge=3, allow_inf_nan=False)
    max_body_bytes: int = Field(default=64 * MEGABYTE, ge=1)
    max_points: int = Field(default=MAX_POINTS, ge=1)
    max_unpacked_bytes: int = Field(default=Limits.unpacked_bytes, ge=1)
    max_json_depth: int = Field(default=Limits.json_depth, ge=3, le=200)
    max_horizon: int = Field(default=MAX_HORIZON, ge=1, le=MAX_HORIZON)
    max_work: float = Field(default=Limits.work, gt=0)
    max_queue: int = Field(default=1000, ge=1)
    max_fit_seconds: float = Field(default=900, gt=0, allow_inf_nan=False)
    max_fit_bytes: int = Field(default=4096 * MEGABYTE, ge=1)
    compute_bytes: int = Field(default=2048 * MEGABYTE, ge=1)
    transfer_bytes: int = Field(default=512 * MEGABYTE, ge=1)
    transfer_timeout: float = Field(default=30, gt=0, allow_inf_nan=False)
    cache_bytes: int = Field(default=512 * MEGABYTE, ge=0)

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Beside a service named rbfcast, Kubernetes sets RBFCAST_PORT to that service's address."""
        is_link = isinstance(port, str) and port.startswith("tcp://")
        return cls.model_fields["port"].default if is_link else port

    def within(self, memory: int | None, serving: bool) -> "Settings":
        """Return these settings with every default lowered that would not fit into `memory` bytes.

        A setting that was given is kept.
        """
        if memory is None:
            return self
        spare = max(memory - _IDLE_BYTES, _LIBRARY_BYTES)
        lowered = self

        def lower(name: str, most: float) -> Settings:
            value = getattr(lowered, name)
            return lowered.model_copy(update={name: value if name in self.model_fields_set else min(value, int(most))})

        if serving:
            for name, share in _SERVING_SHARES.items():
                lowered = lower(name, spare * share * (1 if self.workers else 2))
            spare = max(spare - sum(getattr(lowered, name) for name in _SERVING_SHARES), 0)
        lowered = lower("workers", max(spare // _USUAL_FIT_BYTES, 1))
        return lower("max_fit_bytes", _LIBRARY_BYTES + spare // max(lowered.workers, 1))

    @property
    def limits(self) -> Limits:
        """The settings that the library enforces."""
        return Limits(self.max_points, self.max_unpacked_bytes, self.max_json_depth, self.max_horizon, self.max_work)
