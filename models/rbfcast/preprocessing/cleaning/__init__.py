"""Finding outliers, stuck sensors, level shifts and idle starts, and telling them from the series' own moves.

Each variable has an autoregression, run as a Kalman filter. The heavier the tail of its errors and the rougher the
recent past, the further out is the limit, so rainfall and tremors have next to none. With inputs the limit is doubled,
a run of outliers is shorter, and a reading soon after an unusual input is kept, since the input may explain it.
More than two level shifts are taken as the series' own habit.
"""
