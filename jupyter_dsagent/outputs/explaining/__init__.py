"""The analyses and charts behind `explore`, `explain` and `report`."""
