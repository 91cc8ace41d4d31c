"""The direct network: one RBF network that gives the quantiles of any lead, for one series or for many.

A local model is fitted afresh to the window before each origin, and gives a base forecast with the size of its errors.
The network learns, over all origins, leads and series, how the truth lies about that base.

The local model has four steps. A Bayesian regression takes out the regressors, starting from what all series share.
Classical decomposition takes out up to two seasons, each band shrunk by its share of noise, so that an absent season
does no harm. ETS, Theta and an autoregression forecast the rest, which is the base; an intermittent series gets a
fading mean. The window's mean change over the lead is the scale, which stops growing where the series is steady.

The network is a linear part and RBF units on a metric learnt from the fit's own gradients, with ridges chosen on
held-out blocks of time. Its outputs are the median, the mean and the quantiles, under the absolute, squared and
pinball loss. No forecast is fed back, and a gap is only a sample left out.
"""
