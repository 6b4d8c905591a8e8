"""The magics, the picker and the bridge to the notebook's cells."""
