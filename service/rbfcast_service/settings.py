"""Every setting of the service. Each is also an RBFCAST_* environment variable."""

from pathlib import Path

import joblib
import platformdirs
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from rbfcast.options import MAX_HORIZON, MAX_POINTS, Limits

MEGABYTE = 2**20


class Settings(BaseSettings):
    # Compose files pass unset variables on as empty strings.
    model_config = SettingsConfigDict(env_prefix="RBFCAST_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("rbfcast", appauthor=False))
    api_key: SecretStr | None = None
    database_url: SecretStr | None = None
    database_wait: float = Field(default=60, ge=0, allow_inf_nan=False)
    # Capped, since every slot may hold a large fit in memory.
    workers: int = Field(default_factory=lambda: min(joblib.cpu_count(), 8), ge=0)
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

    @property
    def limits(self) -> Limits:
        return Limits(self.max_points, self.max_unpacked_bytes, self.max_json_depth, self.max_horizon, self.max_work)
