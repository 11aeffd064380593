"""What a fitted model can say for itself: standard errors, intervals, reasons and effects."""
