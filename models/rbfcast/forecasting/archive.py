"""The rows that a model no longer needs to forecast, which it keeps for a refit."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.options import Limits
from rbfcast.core.series import Series
from rbfcast.monitoring.rows import Rows


@dataclass(frozen=True, eq=False)
class Archive:
    """The whole training series, and the rows of the feed before those that the model holds.

    On the service the database has these, and a model has no archive.
    """

    training: Series | None = None  # None where the model's history is all of it
    end: int = 0  # the position after the last row of the chunks
    chunks: tuple[Floats, ...] = ()  # consecutive readings as they were sent, oldest first

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        return sum(chunk.nbytes for chunk in self.chunks) + (self.training.values.nbytes if self.training else 0)

    def with_rows(self, rows: Rows) -> "Archive":
        """Return the archive with these next rows, and without any that are too old for a refit to take."""
        chunks = [*self.chunks, rows.sent.copy()]
        # Joining chunks of like size keeps them few, and copies each reading only a few times.
        while len(chunks) > 1 and len(chunks[-2]) < 2 * len(chunks[-1]):
            chunks[-2:] = [np.vstack(chunks[-2:])]
        while sum(map(len, chunks[1:])) >= Limits().points:
            del chunks[0]
        return replace(self, end=rows.end, chunks=tuple(chunks))

    def followed_by(self, held: Rows, history: Series) -> list[Rows]:
        """Return the feed's rows as consecutive parts, which end with those that the model holds."""
        if not self.chunks:
            return [held]
        sent = np.vstack(self.chunks)
        older = Rows.blank(history.schema, self.end - len(sent), self.end)
        older.sent[:] = sent
        return [older, held]
