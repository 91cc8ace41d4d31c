"""Questions to a forecast: means, quantiles, totals, groups, crossings and components."""
