"""The direct network: one RBF network that gives the quantiles of any lead, for one series or for many.

A local model is fitted afresh to the window before each origin, and gives a base forecast with the size of its errors.
The network learns, over all origins, leads and series, how the truth lies about that base.
"""
