"""What a forecast shows and writes."""
