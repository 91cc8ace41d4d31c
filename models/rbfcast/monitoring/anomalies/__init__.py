"""Scoring how rare a reading is, and grouping high scores into events.

A reading has five views: its value with its short means, the mean value and step, the logarithms of the mean step and
error, the shape less its mean, and the z-normalized shape. Each view keeps the vectors that were most novel when they
came. The score is the rarity of the distance to those, or of the one-step error if that is rarer. A reading of the
training series is compared with those before and after it. A corrected reading is forgotten as a center, and one that
is taken back is forgotten altogether.
"""
