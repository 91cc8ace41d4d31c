"""The constants by which candidates are chosen, with their reasons. Errors are in units of the series' range.

A family's own settings are in its search space, beside its learner. docs/accuracy.md has what each rule buys.
"""

from rbfcast.core.search import Margin, Shortlist

# The backtest.
TRAINING_CYCLES, MOST_TRAINING = 2.2, 0.75  # cycles that a season needs to show, up to this share of the series
LONGEST_WINDOW, MOST_STEPS = 10_000, 480_000  # steps in one window and in all; more would only cost time
# With inputs the horizon may pass the series' length, and errors settle long before it.
SIMULATED_SHARE, SHORT_WINDOW = 6, 20  # a window spans at most a sixth of the series, so a third is held out
MOST_SIMULATED_STEPS, LEAST_WINDOWS = 12_000, 4
FOLDS = 4  # trainings as the origin advances
BLOCKS = 3  # of held-out rows. Each is reported on by the ensemble that the others would choose
DYNAMIC_SHARE = 4  # dynamics are judged on the last quarter whatever the horizon, as they need every row to learn from

# The test for determinism: the error of RBF networks over that of the best linear model.
PROMISING = 0.85  # below this, tuning them is worth its seconds
DETERMINISTIC = 0.55  # below this, linear members would only dilute them
DETERMINISTIC_WHEN_TUNED = 0.5  # tuning flatters them, so the bar is then higher
SCREEN_WINDOWS = 10  # it looks only as far ahead as leaves this many separate windows, so that a win is not luck
SCREEN_LEAST_STEPS = 3
LEAST_FOR_DETERMINISM = 40  # training values; fewer cannot trace an attractor

# Stochastic series: the candidates.
SEASON_MEMORY = 18.0  # cycles, at most
SEASONAL_FOLDS = 0.5  # the share of folds that must see a season for the backtest to judge it
NEAR_SHARE = 3  # whether a series swings is judged on the first third of the horizon
SWING_DOUBT = 0.7  # over the root of the held-out rows: the share of ETS's error that an autoregression must then save
PREPROCESSINGS = 2  # combinations of a scale and seasons that then go on
SINUSOIDS_MARGIN = 1.1  # times that autoregression's error, up to which sinusoids join them
MOST_ROOM = 8000  # rows that size a window; learners see little more of a long series

# Their votes.
VOTES = 16
PRIOR_VALUES = 200  # on a series of so many values, a baseline's prior is twice another candidate's; on fewer, more
EVIDENCE = 1.7  # the power of a ratio of errors in one window; it grows as the root of the separate windows
FAR_SHARE = 0.3  # of a log score, from all steps up to the far horizon; it cuts a noisy line's error there by a third
ROUNDING = 1e-12  # an error that is as good as none

# An ensemble among plants, which move in lockstep and so have a vote each.
MEMBERS = 10  # at most
LUCK = 0.7  # the share by which errors in one window differ by chance; with more windows the margin narrows
WIDEST_MARGIN = 1.5  # times the best error

# Deterministic series: the backtest.
SEARCH_WINDOWS = 24  # half the usual: rolling them is most of the search's time
SEARCH_TURNS = 8  # decorrelation times ahead, within the next bounds
SEARCH_STEPS = (60, 400)
NOISY_STEPS = 120  # at least: the first steps show only the noise
CLEAN_STEPS, CLEAN_WINDOWS = 160, 16  # an instability takes long to outgrow a tiny first error
CLOSE = -8.0  # a probe's score below which its errors grow as the system's own do, to the end of a window
# Growth of the log error beyond the probe's by more than the first counts as many times as the second.
CHANCE_GROWTH, GROWTH_CHARGE = 0.7, 5.0
LEAST_NOISE = 2e-4  # standard deviations of a first step's error, below which denoising gains nothing
CLOSER = 0.4  # in the log of that error: what less ridge gains where there is no noise
OUTLASTING = 4  # times the steps that the best probe lasts; no network lasts longer
LOST = 0.6  # standard deviations of error, after which a forecast's size no longer counts

# Their search and ensemble. Margins are differences of log error.
CLEAR_GAIN = 0.15  # that a law must show to end the search, or less ridge for double-double to be tried
PRECISION_GAIN, SIZE_GAIN = 6.0, 2.5  # the most that double-double brings, and all the samples instead of a subset
PLAIN_HANDICAP = 0.15  # networks that ignore the noise win a short backtest more often than the future
CLEAN_HOPELESS, NOISY_HOPELESS = 5.0, 0.8  # equations that far behind the networks are not searched for again
NEARLY_EXACT = -15.0  # a score that equations of motion do not reach, for the error of their integration
REFINING_GAIN = 0.7  # that refinement may bring a paper's network
ENLARGED = 3  # finalists that get more samples
CLEAN = Shortlist(3, Margin(offset=1.0))  # in lockstep, they damp each other's instabilities
NOISY = Shortlist(4, Margin(offset=0.3))  # a backtest cannot rank fine differences, so more and closer ones vote
NOISY_SYSTEM = Shortlist(4, Margin(offset=0.1))  # a network that has found the law is only diluted by others

# A paper's method, when it is asked for by name.
PAPER_STEPS = 300  # ahead, at most; a small network has lost the path by then
PAPER_ROWS, PAPER_ROW_TURNS, PAPER_ROW_STATES = 50_000, 3000, 20  # the recent part of a long series is plenty
PAPER_EMBEDDINGS = 3  # that go on to every size
PAPER_FINALISTS = Shortlist(2)  # that are trained on the whole series; more gained nothing

# Several variables.
COVARIATES = 3  # for one target, at most: each adds as many weights as the target's own past
# A way to use inputs is searched in full if its probes' error is within this ratio of the best.
WORTH_SIMULATING, WORTH_IGNORING = 1.15, 1.25
WORTH_SIMULATING_SEASONS = 0.85  # What has a season is seldom a plant, so there its probes must be clearly ahead.
INPUTS_GAIN = 0.9  # of the error without them


# The direct network.
SCREEN_HORIZON = 10  # that sizes the linear rivals of a system, where the budget allows no larger ones
# It errs unlike the others, which are much alike, so its prior is this share of theirs. That gains 1% on real series.
DIRECT_PRIOR_SHARE, LEAST_DIRECT_PRIOR = 0.22, 2.0
DIRECT_ROWS = 400  # from which a lone series with no inputs tries it

# Plants.
PLANT_INPUTS = 8  # the most strongly correlated ones take part
PLANT_DOUBTFUL_GAIN = 0.95  # of the error, that inputs with no clear correlation must reach to stay
LINEAR_ENOUGH = 1.05  # of the best error
PLANT_RESTARTED, PLANT_CLOSE = 2, 1.5  # shapes that get other starts, if their error is within this ratio of the best

# After a change of the series' law.
LEAST_SINCE_CHANGE = 60  # real rows, to learn from those alone
# In log error, what the rows before must gain to be kept. The backtest has only half of the new rows to learn from,
# which understates how well a law is learnt from them; a stochastic series' seasons are worth keeping unless they hurt.
DETERMINISTIC_PAST_GAIN, STOCHASTIC_PAST_GAIN = 1.0, -0.1

# After what looks like a warm-up.
LONGEST_WARM_UP = 3  # times the rows that show it
NOISY_SCORE, RARE_STATES_WORTH = -3.0, 0.3  # the start may cost this share of how far the score is below a noisy one

# The report.
RANKING = 12  # candidates that it lists
