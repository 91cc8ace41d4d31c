"""The web page in Chromium, at a phone's width. Buttons are pressed by keyboard, except where the mouse is the point.

It is a package so that its tests share one browser and one tab, since loading plotly takes longer than they do.
"""
