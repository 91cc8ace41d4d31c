"""Time every feature through each interface that has it. docs/performance.md explains the figures. Linux only."""
