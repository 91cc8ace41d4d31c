"""The limits on the size of series, options and answers."""

from dataclasses import dataclass

MIN_POINTS = 20
MAX_POINTS = 2_000_000
MAX_HORIZON = 100_000
MAX_LEVELS = 20
MAX_QUANTILES = 100
MAX_DRAWN_STEPS = 10_000  # of a forecast with totals, groups or a crossing, which are read from drawn paths
MAX_PATHS = 1000
MAX_PATH_VALUES = 1_000_000  # in all the paths of one forecast
MAX_CENTERS = 2000  # the solves cost the cube of this, and Gaussians this many are numerically dependent
MAX_TEXT = 1000  # characters in one option, all of its items together
MAX_MAGNITUDE = 1e290  # leaves room for forecasts and bounds beyond the data to stay finite
MAX_VARIABLES = 50
MAX_NAME = 200  # characters in the name of one of several variables
MAX_CATEGORIES = 30  # of one text input
MAX_COLUMNS = 100  # of a series, once each text input has become a column for each category but one
MAX_READINGS = 200_000  # steps that one batch of observations spans
MAX_GAPS = 5000  # separate ones in it, each of which costs a forecast of its own
MAX_FEED = 2**31 - 1  # readings in all
PAGE_ROWS = 128  # of a feed, that are stored together. A part of the stored format
MAX_SERIES = 100_000  # in one panel
MAX_ID_COLUMNS = 8
MAX_NEW_ITEMS = 500  # in one forecast, each of which is made from forecasts of several other series
MAX_RUNS = 2000  # of one system, each of which is read and cleaned by itself
MAX_SMOOTHED = 100_000  # values of all variables that are smoothed at a time
MAX_OWN_FITS = 200  # series of a panel that get networks of their own, each of up to a few megabytes
MAX_PANEL_READINGS = 20_000  # in one batch, as each has its series smoothed again
MAX_ANSWER = 5_000_000  # numbers in one forecast, its bounds included


@dataclass(frozen=True)
class Limits:
    """What is refused before any work is done on it."""

    points: int = MAX_POINTS
    unpacked_bytes: int = 256 * 2**20  # of a workbook or a compressed file
    json_depth: int = 16
    horizon: int = MAX_HORIZON
    work: float = 2e11  # multiplications in training one network, as estimated from the options
